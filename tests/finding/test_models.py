import json
import re
from importlib.util import find_spec

import pytest
from click.testing import CliRunner

from gateway.cli import gateway
from gateway.errors import SetupError
from gateway.finding import ner
from gateway.finding.models import ONNX_FILE, prepared_folder
from gateway.finding.models.sentences import scripts_with_names, sentences
from gateway.finding.ner import Names
from gateway.policy.load import load_policy
from gateway.text.offsets import Span
from tests.support import chat
from tests.support.guarding import Guarded
from tests.support.harness import arguments_of
from tests.support.needs import require

require(find_spec("onnxruntime") and find_spec("onnx"), "needs the onnx extra")

MODEL = "dslim/distilbert-NER"
LABELS = {"PER": "person", "PERSON": "person", "LOC": "place"}
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "ask", "Zor", "##vath", "now", "王", "伟"]


def found(names, text):
    return [(text[start:end], cls) for start, end, cls in names.find(text)]


@pytest.fixture(scope="module")
def names():
    require((prepared_folder(MODEL) / ONNX_FILE).exists(), f"needs: gateway prepare-model {MODEL}")
    return Names(MODEL, LABELS)


def write_checkpoint(folder, **settings):
    """A BERT whose one layer does nothing, and whose embeddings say which pieces are names."""
    import numpy as np
    from safetensors.numpy import save_file

    is_name = np.array([piece in ("Zor", "##vath", "王", "伟") for piece in VOCABULARY])
    arrays = {
        "bert.embeddings.word_embeddings.weight": np.eye(8)[is_name.astype(int)],
        "bert.embeddings.position_embeddings.weight": np.zeros((512, 8)),
        "classifier.weight": np.eye(2, 8) * 5,
        "classifier.bias": np.zeros(2),
    }
    layer = "bert.encoder.layer.0."
    for name in "self.query self.key self.value output.dense".split():
        arrays[f"{layer}attention.{name}.weight"] = np.zeros((8, 8))
    arrays |= {
        f"{layer}{name}.dense.weight": np.zeros((8, 8)) for name in ("intermediate", "output")
    }
    for name in ("bert.embeddings.", f"{layer}attention.output.", f"{layer}output."):
        arrays[f"{name}LayerNorm.weight"] = np.ones(8)
    arrays = {name.replace("weight", "bias"): np.zeros(8) for name in arrays} | arrays
    folder.mkdir()
    save_file({k: v.astype("float32") for k, v in arrays.items()}, folder / "model.safetensors")
    config = {
        "architectures": ["BertForTokenClassification"],
        "model_type": "bert",
        "hidden_act": "gelu",
        "num_attention_heads": 2,
        "num_hidden_layers": 1,
        "id2label": {"0": "O", "1": "B-PER"},
    }
    (folder / "config.json").write_text(json.dumps(config | settings))
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY))
    return str(folder)


def test_one_command_prepares_a_folder_that_a_policy_beside_it_can_name(tmp_path):
    source = write_checkpoint(tmp_path / "source")
    result = CliRunner().invoke(gateway, ["prepare-model", source, "--to", str(tmp_path / "ready")])
    assert "Labels: PER" in result.output, result.exception
    (tmp_path / "policy.yaml").write_text("ner: {model: [ready]}")
    names = Names(load_policy(str(tmp_path / "policy.yaml")).ner.model, LABELS)
    assert found(names, "ask Zorvath now") == [("Zorvath", "person")]
    assert found(names, "我" * 590 + "王伟") == [("王伟", "person")]  # past the model's 512 places


def test_a_model_that_comes_as_onnx_needs_no_known_architecture(tmp_path):
    import onnx
    from safetensors.numpy import load_file

    from gateway.finding.models import bert
    from gateway.finding.models.prepare import prepare

    source = write_checkpoint(tmp_path / "source", model_type="other")
    with pytest.raises(SetupError, match="optimum-cli export"):
        prepare(source, tmp_path / "ready")
    config = json.loads((tmp_path / "source/config.json").read_text()) | {"model_type": "bert"}
    onnx.save(bert.build(config, load_file(f"{source}/model.safetensors")), f"{source}/model.onnx")
    prepare(source, tmp_path / "ready")
    assert found(Names(str(tmp_path / "ready"), LABELS), "ask Zorvath") == [("Zorvath", "person")]


def test_what_is_not_ready_or_is_damaged_is_named(tmp_path):
    from gateway.finding.models.prepare import prepare

    source = write_checkpoint(tmp_path / "source")
    for name in ("someone/unprepared", source):
        with pytest.raises(SetupError, match=f"gateway prepare-model {name}"):
            Names(name, LABELS)
    (tmp_path / "source/model.safetensors").write_text("cut short")
    with pytest.raises(SetupError, match=r"weights of .* can't be read"):
        prepare(source, tmp_path / "ready")
    assert not list((tmp_path / "ready").iterdir())
    with pytest.raises(SetupError, match="token-classification"):
        prepare(
            write_checkpoint(tmp_path / "other", architectures=["BertModel"]), tmp_path / "ready"
        )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Thaddeus K. Oyelaran's flight left Lisbon.", [("Thaddeus K. Oyelaran", "person"), ("Lisbon", "place")]),
        ("please call jennifer okonkwo tomorrow", [("jennifer okonkwo", "person")]),
        ('{"note":"Dana Whitfield said \ud800 no","by":"[[p:person:k3x9w2mqa7bd]]"}', [("Dana Whitfield", "person")]),
        ("The order has shipped. Please check the label.", []),
    ],
    ids=["prose", "no capitals", "data", "nobody"],
)  # fmt: skip
def test_a_real_model_finds_names(names, text, expected):
    assert found(names, text) == expected


async def test_a_name_that_only_the_model_finds_is_hidden_and_restored(names, start, provider):
    gateway = await start(
        f"{{ner: {{model: {MODEL}}}, tools: {{greet: {{bindings: {{name: person}}}}}}}}"
    )
    provider.answer = chat.answering(
        lambda seen: chat.assistant(None, ("greet", {"name": seen.token("person")}))
    )
    assert arguments_of(
        await gateway.chat(chat.user("Yesterday Oyelaran asked for a refund."))
    ) == {"name": "Oyelaran"}
    assert "Oyelaran" not in provider.everything


def test_a_street_that_is_named_after_someone_stays_an_address(names):
    shown = Guarded(f"ner: {{model: {MODEL}}}").shown("Ship it to 48 Victor Hugo Street today.")
    assert "Hugo" not in shown and set(re.findall(r"p:(\w+):", shown)) == {"address"}


def test_other_labels_than_names_get_past_the_filter(names):
    assert found(Names(MODEL, {"ORG": "company"}), "She works for IBM.") == [("IBM", "company")]


def test_each_model_reads_only_what_could_hold_a_name_in_its_script(monkeypatch):
    class Listening:
        labels = frozenset({"PER"})

        def __init__(self, script):
            self.scripts, self.heard = {script}, []

        def entities(self, sentence, _):
            self.heard.append(sentence.strip())
            return [Span(0, 2, "person")] * (self.scripts == {"Han"})

    models = {script: Listening(script) for script in ("Latin", "Han", "Cyrillic")}
    monkeypatch.setattr(ner, "load_model", models.get)
    text = (
        "The order has shipped. Call getUser(JSON) first. Ask Zorvath today. 王伟来了。王伟来了。"
    )
    assert found(Names(list(models), LABELS), text) == [("王伟", "person")] * 2
    assert [model.heard for model in models.values()] == [
        ["Ask Zorvath today."],
        ["王伟来了。"],
        [],
    ]


def test_a_name_that_is_a_word_counts_inside_a_sentence():
    assert scripts_with_names("Please ask Mark") and not scripts_with_names("Mark the box")


def test_sentences_cover_the_text_and_keep_titles_with_their_names():
    text = "Mrs. J. Okafor called. " + "word " * 500 + "x" * 2000
    pieces = [text[start:end] for start, end in sentences(text)]
    assert "".join(pieces) == text and pieces[0] == "Mrs. J. Okafor called. "
    assert max(map(len, pieces)) <= 600
