import os
from importlib.util import find_spec

import pytest

from gateway.errors import Refusal, SetupError
from gateway.finding.ner import SlowReaders
from gateway.policy.load import load_policy
from tests.support import chat
from tests.support.harness import arguments_of, error_of
from tests.support.needs import ROOT, require

DETECTOR = """
import os, re, time

def find(text):
    if "fail" in text:
        raise ValueError(text)
    if "hang" in text:
        time.sleep(60)
    if "exit" in text:
        os._exit(1)
    if "grow" in text:
        bytearray(1 << 30)
    if "astray" in text:
        return [(0, len(text) + 1, "project")]
    if "other" in text:
        return [(0, 1, text)]
    if "nothing" in text:
        return None
    return ((*found.span(), "project") for found in re.finditer(r"Falcon-\\w+", text))
"""


@pytest.fixture
def policy(tmp_path):
    def policy(source=DETECTOR, function=f"{tmp_path}/mine.py:find", classes="project"):
        (tmp_path / "mine.py").write_text(source)
        (tmp_path / "policy.yaml").write_text(
            f"detectors: {{mine: {{function: '{function}', classes: {classes}, seconds: 2, memory_mb: 400}}}}\n"
            "classes: {project: {mode: token}}\ntools: {open: {bindings: {name: project}}}"
        )
        return tmp_path / "policy.yaml"

    return policy


def readers(path):
    return SlowReaders(load_policy(str(path)))


async def test_what_it_finds_is_hidden_and_restored(policy, start, provider):
    gateway = await start(policy().read_text())
    provider.answer = chat.answering(
        lambda seen: chat.assistant(None, ("open", {"name": seen.token("project")}))
    )
    assert arguments_of(await gateway.chat(chat.user("Open Falcon-Nine"))) == {
        "name": "Falcon-Nine"
    }
    assert "Falcon" not in provider.everything


async def test_a_failure_refuses_the_request_and_quotes_nothing(
    policy, start, provider, capfd, caplog
):
    gateway = await start(policy().read_text())
    reply = await gateway.post({"model": "m", "messages": [chat.user("Falcon-Nine will fail")]})
    assert reply.status == 400 and "`mine`" in error_of(reply)["message"]
    assert "Falcon" not in provider.everything + reply.body.decode() + caplog.text + str(
        capfd.readouterr()
    )


def test_each_way_to_go_wrong_refuses_and_the_next_text_is_read(policy):
    mine = readers(policy(function="mine.py:find"))
    reasons = {
        "hang": "2 seconds",
        "exit": "ended",
        "grow": "400 MB",
        "astray": "outside",
        "other": "`classes`",
        "nothing": "TypeError",
    }
    for word, reason in reasons.items():
        with pytest.raises(Refusal, match=reason) as refusal:
            mine.find(f"Falcon-Nine {word}")
        assert "Falcon" not in refusal.value.message
        assert mine.find("é Falcon-1") == [(2, 10, "project")]


def test_a_reload_takes_up_an_edit(policy, tmp_path):
    assert readers(policy()).find("Falcon-1")
    path = policy("def find(text): return []")
    os.utime(tmp_path / "mine.py", (1, 1))
    assert not readers(path).find("Falcon-1")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"source": "import absent_library"}, "absent_library"),
        ({"source": "def found(text): ..."}, "no function `find`"),
        ({"function": "absent.py:find"}, "FileNotFoundError"),
        ({"function": "mine.py"}, "FILE.py:NAME"),
        ({"classes": "projcet"}, "no class `projcet`"),
    ],
)
def test_a_mistake_stops_the_start(policy, given, message):
    with pytest.raises(SetupError, match=message):
        readers(policy(**given))


def test_the_presidio_example():
    require(
        find_spec("presidio_analyzer") and find_spec("en_core_web_sm"),
        "needs Presidio and spaCy's small model",
    )
    text = "My NHS number is 401 023 2137"
    assert readers(ROOT / "examples/presidio_detector.yaml").find(text) == [(17, 29, "health_id")]
