"""A policy for each client, and one policy that extends another."""

import json
from contextlib import nullcontext

import openai
import pytest

from gateway.engine.teams import Teams
from gateway.errors import Refusal, SetupError
from gateway.policy.load import files_of, load_policy
from gateway.server.run import configure
from gateway.server.settings import Settings
from tests.support import chat, responses
from tests.support.harness import arguments_of
from tests.support.values import EMAIL, SECRET

DEPLOYMENT = """
upstream_key: provider-key-1234
classes:
  secret: {fields: [crmToken], mode: token}
  rating: {fields: [score]}
tools:
  crm_*:
    bindings: {url: {classes: [secret], within: url, when: {url: {host: crm.example.com}}}}
    result: {allow: [status]}
clients:
  support: {key: support-key-1, policy: support.yaml}
  billing: {key: billing-key-1, policy: billing.yaml}
  newcomer: {key: newcomer-key-1, enforce: false}
"""
SUPPORT = "classes: {ticket: {fields: [ticketRef]}, email: {reveal: true}}\ntools: {mail: {bindings: {to: email}}}"
RECORD = {"crmToken": SECRET, "ticketRef": "T-88Qz-1", "contact": EMAIL}


@pytest.fixture
def folder(tmp_path):
    for name, text in (("policy", DEPLOYMENT), ("support", SUPPORT), ("billing", "")):
        (tmp_path / f"{name}.yaml").write_text(text)
    return tmp_path


async def test_each_client_has_its_own_rules_on_top_of_the_deployments(start, provider, folder):
    gateway = await start(DEPLOYMENT)
    provider.answer = chat.answering(
        lambda seen: chat.assistant(None, ("mail", {"to": (seen.tokens or [EMAIL])[-1]}))
    )
    body = {"messages": [chat.assistant(None, ("find", {})), chat.tool_result(RECORD)]}
    statuses = [
        (await gateway.post(body, key=f"{name}-key-1")).status
        for name in ("support", "billing", "newcomer")
    ]
    assert statuses == [200, 422, 200]
    assert [[value in seen.everything for value in RECORD.values()] for seen in provider.seen] == [
        [False] * 3,
        [False, True, False],
        [True] * 3,
    ]
    assert set(provider.seen[0].tokens).isdisjoint(provider.seen[1].tokens)
    metrics = await gateway.metrics()
    assert (
        'gateway_leaks_blocked_total{action="hidden",class="ticket",client="support",direction="request"} 1'
        in metrics
    )
    assert (
        'gateway_tool_calls_total{client="billing",decision="refused",tool="unlisted"} 1' in metrics
    )
    assert (
        'gateway_leaks_observed_total{action="token",class="secret",client="newcomer",direction="request"} 1'
        in metrics
    )


async def test_an_observed_client_keeps_to_its_own_stored_ids(start, provider, folder):
    gateway = await start(DEPLOYMENT)
    provider.answer = responses.answering(lambda _: [responses.message("ok")])
    for maker, other in (("support", "newcomer"), ("newcomer", "support")):
        made = (await gateway.post({"input": "Hi"}, "/v1/responses", key=f"{maker}-key-1")).body
        body = {"input": "More", "previous_response_id": json.loads(made)["id"]}
        assert (await gateway.post(body, "/v1/responses", key=f"{other}-key-1")).status == 404
        assert (await gateway.post(body, "/v1/responses", key=f"{maker}-key-1")).status == 200


@pytest.mark.parametrize(
    "own",
    [
        "classes: {email: {enabled: false}}",
        "classes: {email: {enforce: false}}",
        "classes: {email: {allow: ['*']}}",
        "classes: {card: {mode: masked}}",
        "classes: {rating: {mode: token}}",
        "classes: {secret: {reveal: true}}",
        "classes: {mine: {fields: [a.crm_token], allow: ['*']}}",
        "tools: {find: {result: {fields: {score: email}}}}",
        "tools: {crm_get: {bindings: {url: secret}}}",
        "tools: {crm_get: {result: {allow: ['**']}}}",
        "enforce: false",
        "attachments: {media: allow}",
        "upstream: https://elsewhere.example.com",
        "extends: loose.yaml",
    ],
)
def test_a_client_cannot_loosen_the_deployment(folder, own):
    (folder / "support.yaml").write_text(own)
    (folder / "loose.yaml").write_text("classes: {phone: {enabled: false}}")
    with pytest.raises(SetupError, match=r"(support|loose).yaml:1: .*deployment"):
        Teams(load_policy(str(folder / "policy.yaml")), [])


@pytest.mark.parametrize(
    ("deployment", "own", "loads"),
    [
        ("attachments: {media: allow}", "attachments: {ocr: false}", False),
        ("", "attachments: {ocr: false}", True),
        ("to.*", "*.address", False),
        ("to.**", "*.address", False),
        ("to.address", "*.address", True),
        ("to.*", "cc.address", True),
    ],
)
def test_a_client_cannot_loosen_it_sideways(tmp_path, deployment, own, loads):
    if "." in own:
        tool = "tools: {mail: {bindings: {'%s': {classes: email, token_only: %s}}}}"
        deployment, own = tool % (deployment, "true"), tool % (own, "false")
    clients = (
        "upstream_key: provider-key-1234\nclients: {a: {key: support-key-1, policy: own.yaml}}"
    )
    (tmp_path / "policy.yaml").write_text(f"{deployment}\n{clients}")
    (tmp_path / "own.yaml").write_text(own)
    with nullcontext() if loads else pytest.raises(SetupError, match="would loosen"):
        assert Teams(load_policy(str(tmp_path / "policy.yaml")), []).of("a")


@pytest.mark.parametrize("passing", ["enforce: false", "allow: ['*']"])
@pytest.mark.parametrize("tools", ["{}", "{find: {result: {fields: {'.': mine}}}}"])
async def test_a_class_that_passes_opens_no_field_of_another(
    start, provider, folder, passing, tools
):
    own = f"classes: {{mine: {{fields: [code], {passing}}}}}\ntools: {tools}"
    (folder / "support.yaml").write_text(own)
    gateway = await start(DEPLOYMENT)
    result = chat.tool_result({"crmToken": {"code": SECRET}, "code": "Kv7high"})
    body = {"messages": [chat.assistant(None, ("find", {})), result]}
    assert (await gateway.post(body, key="support-key-1")).status == 200
    assert SECRET not in provider.everything and "Kv7high" in provider.everything


def test_a_tool_that_a_client_names_keeps_the_deployments_rule(folder):
    (folder / "support.yaml").write_text("tools: {crm_get: {bindings: {to: email}}}")
    rule = (
        Teams(load_policy(str(folder / "policy.yaml")), [])
        .of("support")
        .whole.policy.tools["crm_get"]
    )
    assert (list(rule.bindings), rule.result.allow) == (["url", "to"], ("status",))


def test_one_teams_broken_file_does_not_stop_anothers_reload(folder, caplog):
    configuration = configure(
        Settings(data_dir=folder / "data", policy=str(folder / "policy.yaml"))
    )
    (folder / "support.yaml").write_text("clases: {}")
    (folder / "billing.yaml").write_text("classes: {invoice: {fields: [invoiceNo]}}")
    assert [configuration.is_due(), configuration.is_due()] == [False, True]
    configuration.reload()
    teams = configuration.teams
    assert "invoice" in teams.of("billing").whole.policy.classes
    assert "ticket" in teams.of("support").whole.policy.classes
    assert not configuration.is_current and "client support is not reloaded" in caplog.text
    configuration.reload()
    assert configuration.teams.of("billing") is teams.of("billing")
    (folder / "policy.yaml").write_text(DEPLOYMENT.replace("[score]", "[score, ticketRef]"))
    configuration.reload()
    with pytest.raises(Refusal, match="does not load"):
        configuration.teams.of("support")
    (folder / "support.yaml").write_text("")
    configuration.reload()
    assert configuration.is_current and configuration.teams.of("support")


def test_extends_adds_to_a_file_in_another_folder_and_to_a_preset(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/names.txt").write_text("Blue Falcon\n")
    (tmp_path / "base/base.yaml").write_bytes(
        b"\xef\xbb\xbfextends: refund\r\nclasses:\r\n  project: {values_file: names.txt}\r\n  ip_address: {enabled: false}\r\n"
    )
    (tmp_path / "more.txt").write_text("Red Kite\n")
    own = "extends: base/base.yaml\nclasses:\n  project: {values_file: more.txt}\n  crm_token: {fields: [apiToken]}\ntools: {crm_lookup: {bindings: {phone: phone}}}"
    (tmp_path / "policy.yaml").write_text(own)
    policy = load_policy(str(tmp_path / "policy.yaml"))
    assert set(policy.classes["project"].values) == {"Blue Falcon", "Red Kite"}
    assert (policy.classes["crm_token"].fields, policy.classes["crm_token"].mode) == (
        ("crmToken", "apiToken"),
        "token",
    )
    assert set(policy.tools["crm_lookup"].bindings) >= {"email", "token", "phone"}
    assert "ip_address" not in policy.classes and policy.tests
    assert {path.name for path in files_of(None, policy)} == {
        "base.yaml",
        "refund.yaml",
        "names.txt",
        "more.txt",
    }


@pytest.mark.parametrize(
    ("base", "why"), [("policy.yaml", "extends this one"), ("refnd", "Did you mean `refund`")]
)
def test_a_base_that_cannot_be_used_is_named(tmp_path, base, why):
    (tmp_path / "policy.yaml").write_text(f"notice: true\nextends: {base}")
    with pytest.raises(SetupError, match=f"policy.yaml:2: .*{why}"):
        load_policy(str(tmp_path / "policy.yaml"))


@pytest.mark.parametrize(
    ("to", "passes"),
    [
        ("TOKEN", True), ("Pat <TOKEN>, lee@eu.example.test", True), (["TOKEN", "a@EXAMPLE.test"], True),
        ("TOKEN, x@evil.test", False), ("TOKEN.evil.test", False), ("x%evil.test@example.test, TOKEN", False),
        ("TOKEN <x@evil.test>", False), ("TOKEN\nBcc: x@evil.test", False), (["TOKEN", "x@evil.test"], False),
    ],
)  # fmt: skip
async def test_when_limits_an_address_to_domains(start, provider, to, passes):
    gateway = await start(
        "tools: {mail: {bindings: {to: {classes: email, when: {to: {domain: [example.test, '*.example.test']}}}}}}"
    )
    provider.answer = chat.answering(
        lambda seen: chat.assistant(
            None, ("mail", json.dumps({"to": to}).replace("TOKEN", seen.token("email")))
        )
    )
    if passes:
        assert EMAIL in str(arguments_of(await gateway.chat(chat.user(EMAIL))))
    else:
        with pytest.raises(openai.APIError, match="`when` does not hold"):
            await gateway.chat(chat.user(EMAIL))
