"""Random records, written by real serializers: every declared value is found, and nothing else."""

import csv
import io
import json
import pprint
from urllib.parse import urlencode
from xml.sax.saxutils import escape, quoteattr

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.finding.fields import FieldFinder, leaves
from gateway.text.offsets import undoing
from gateway.text.spans import splice
from tests.support.needs import shared_rows

DECLARED = ("email", "last_name", "手机号")
KEYS = ("id", "email", "backup_email", "last_name", "plan", "手机号")
FINDER = FieldFinder(dict.fromkeys(DECLARED, "secret"))
TOKEN = "[[p:secret:k3x9w2mqa7bd]]"


def table(delimiter, **options):
    def write(records):
        out = io.StringIO()
        writer = csv.DictWriter(out, KEYS, delimiter=delimiter, **options)
        writer.writeheader()
        writer.writerows(records)
        return out.getvalue()

    return write


def each(pair, joint, around="{}"):
    return lambda records: "\n".join(
        around.format(joint.join(pair(*item) for item in record.items())) for record in records
    )


def markdown(records):
    rows = [KEYS, ["---"] * len(KEYS), *(record.values() for record in records)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


ESCAPING = {
    "json": json.dumps,
    "indented json": lambda records: json.dumps(records, indent=2, ensure_ascii=False),
    "python": repr,
    "pydantic": each(lambda key, value: f"{key}={value!r}", " "),
    "dataclass": each(lambda key, value: f"{key}={value!r}", ", ", "Record({})"),
    "xml": each(lambda key, value: f"<{key}>{escape(value)}</{key}>", "", "<r>{}</r>"),
    "attributes": each(lambda key, value: f"{key}={quoteattr(value)}", " ", "<r {}/>"),
    "csv": table(","),
    "quoted csv": table(";", quoting=csv.QUOTE_ALL),
    "tsv": table("\t"),
    "yaml": lambda records: yaml.safe_dump(records, sort_keys=False, allow_unicode=True),
    "query": lambda records: "\n".join(f"/find?{urlencode(record)}" for record in records),
}
PLAIN = {
    "pprint": lambda records: pprint.pformat(records, sort_dicts=False),
    "lines": each(lambda key, value: f"{key}: {value}", "\n"),
    "one line": each(lambda key, value: f"{key}: {value}", ", "),
    "chinese": each(lambda key, value: f"{key}：{value}", "，"),
    "bullets": each(lambda key, value: f"- **{key}:** {value}", "\n"),
    "env": each(lambda key, value: f"export {key.upper()}={value}", "\n"),
    "flow": lambda records: yaml.safe_dump(
        records, default_flow_style=True, sort_keys=False, allow_unicode=True, width=9999
    ),
    "markdown": markdown,
}
WRAPPERS = {
    "alone": lambda text: text,
    "in prose": lambda text: f"Here's what it said:\n\n{text}\n\nThat's all.",
    "in json": lambda text: json.dumps({"output": text}),
    "in python": lambda text: repr({"output": text}),
    "twice nested": lambda text: json.dumps([repr({"output": text})]),
}


def records_of(alphabet):
    value = st.text(alphabet, max_size=10).map(lambda middle: f"Q{middle}7")
    record = st.tuples(*[value] * len(KEYS)).map(lambda row: dict(zip(KEYS, row, strict=True)))
    return st.lists(record, min_size=1, max_size=3)


def check(text, records):
    found = FINDER.find(text)
    assert [v.value for v in found] == [record[key] for record in records for key in DECLARED]
    edits = [(v.start, v.end, TOKEN) for v in found]
    protected = splice(text, edits)
    assert protected.count("Q") == text.count("Q") - len(found)
    assert {v.value for v in FINDER.find(protected)} <= {TOKEN}
    assert splice(protected, undoing(edits, text)) == text


@pytest.mark.parametrize("notation", ESCAPING)
@settings(derandomize=True, max_examples=40, deadline=None)
@given(records_of("ab1 \"'\\,;:=|&<>{}[]()#@é张😀"), st.sampled_from(list(WRAPPERS)))
def test_notations_that_escape(notation, records, wrapper):
    check(WRAPPERS[wrapper](ESCAPING[notation](records)), records)


@pytest.mark.parametrize("notation", PLAIN)
@settings(derandomize=True, max_examples=40, deadline=None)
@given(records_of("ab1-@'é张"), st.sampled_from(list(WRAPPERS)))
def test_notations_that_do_not_escape(notation, records, wrapper):
    check(WRAPPERS[wrapper](PLAIN[notation](records)), records)


@pytest.mark.parametrize("prefix", ["{}: ", "{:6}\t", "{:6}→", "data/file.txt:{}:", "+"])
@pytest.mark.parametrize("notation", [*ESCAPING, *PLAIN])
def test_behind_line_prefixes(notation, prefix):
    records = [{key: f"Q{row} {len(key)}x7" for key in KEYS} for row in range(3)]
    lines = (ESCAPING | PLAIN)[notation](records).splitlines(keepends=True)
    check("".join(prefix.format(number) + line for number, line in enumerate(lines, 8)), records)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.text(max_size=5),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(KEYS), inner),
        max_leaves=12,
    )
)
def test_json_stays_json_and_has_the_leaves_of_its_tree(tree):
    def flat(node, path=()):
        if isinstance(node, dict):
            return [item for key, child in node.items() for item in flat(child, (*path, key))]
        if isinstance(node, list):
            return [item for child in node for item in flat(child, path)]
        return [] if node is None or node == "" else [(path, node)]

    text = json.dumps(tree)
    listed = [(path, json.loads(v.value) if v.literal else v.value) for path, v in leaves(text)]
    assert listed == flat(tree)

    nested = json.dumps([text])
    edits = [(v.start, v.end, v.quote + TOKEN + v.quote) for v in FINDER.find(nested)]
    assert flat(json.loads(json.loads(splice(nested, edits))[0])) == [
        (path, TOKEN if set(path) & set(DECLARED) else value) for path, value in flat(tree)
    ]


def test_recorded_system_prompts_are_left_alone():
    fields = ("email", "address1", "user_id", "last_name", "first_name", "zip")
    finder = FieldFinder(dict.fromkeys(fields, "secret"))
    rows = shared_rows("agent-conversations.jsonl")
    prompts = {m["content"] for row in rows for m in row["messages"] if m["role"] == "system"}
    assert prompts
    assert [found for prompt in prompts for found in finder.find(prompt)] == []
