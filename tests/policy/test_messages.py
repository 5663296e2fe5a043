"""A wrong policy is refused with its file, its line and a remedy, and no value is quoted."""

import traceback

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.errors import SetupError
from gateway.policy.load import parse_policy, presets
from gateway.policy.model import Policy

SECRET = "Zq7vault93KfLm"
BINDING = "tools:\n  t:\n    bindings:\n      a: "
HELD = "upstream_key: provider-key\n"


def refusal(text):
    with pytest.raises(SetupError) as caught:
        parse_policy(text, "p.yaml")
    return caught.value


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("tools:\n  t:\n    bindngs: {}", 3, "Did you mean `bindings`"),
        ("tools:\n  t:\n    bindngs:\n", 3, "Did you mean `bindings`"),
        ("notice: true\nClasses: {}", 2, "Did you mean `classes`"),
        ("upstreams:\n- url: http://a\n  modls: x", 3, "Did you mean `models`"),
        ("nodes:\n  n: {read: input}", 2, "Did you mean `reads`"),
        ("classes:\n  c:\n    values_file: {path: a, column: b}", 3, "Did you mean `columns`"),
        (BINDING + "{classes: email, when: {url: {hosts: a}}}", 4, "Did you mean `host`"),
        ("tools:\n  t:\n    bindings: {}\n    bindings: {}", 4, "repeated from line 3"),
        ("tools:\n  t:\n    bindings:\n      rows.*: {state: input.a}", 4, "Take `*` out"),
        ("tools:\n  t:\n    bindings:\n      '**': {state: input.a}", 4, "Take `*` out"),
        ("classes:\n  c: {fields: ['*_email']}", 2, "stands for a whole key"),
        ("classes:\n  c: {fields: ['**.email']}", 2, "needs no `**`"),
        ("classes:\n  c: {fields: [email，phone]}", 2, "has a comma"),
        ("classes:\n  c:\n    fields:\n      -a\n      -b", 3, "a space after each dash"),
        ("classes:\n  c: {values: [“Blue Falcon”]}", 2, "typographic quotes"),
        ("classes:\n  c:\n    values: Blue Falcon, Red Kite", 3, "has a comma"),
        (HELD + "clients:\n  a: {key: $APP_KEY}", 3, "without braces"),
        ("classes:\n  c:\n    pattern: /E-\\d+/i", 3, "between slashes"),
        ("classes:\n  c:\n    pattern: r'E-\\d+'", 3, "a Python string"),
        ("classes:\n  c:\n    pattern: ^E-\\d+$", 3, "within a text"),
        ("classes:\n  c:\n    pattern: E-\\\\d+", 3, "doubled backslash"),
        ('classes:\n  c:\n    pattern: "\\bE-[0-9]+"', 3, "a backspace"),
        ("classes:\n  email: {allow: '@example.com'}", 2, "a whole value"),
        ("classes:\n  ip_address: {allow: 10.0.0.0/8}", 2, "no CIDR"),
        ("classes:\n  emails: {enabled: false}", 2, "Did you mean `email`"),
        ("classes:\n  email: false", 2, "`{enabled: false}`"),
        ("tools:\n  t: {result: {fields: {'rows[*].id': email}}}", 2, "is JSONPath"),
        ("tools:\n  t: {result: {allow: 'status, plan'}}", 2, "has a comma"),
        ("upstream: https://a.test/v1/chat/completions", 1, "End the URL at `/v1`"),
        ("classes:\n  c: {mode: hint, hint: 'the \"x\"'}", 2, "would break the JSON"),
        ("- a", 1, "the policy must be a mapping"),
        ("classes:\n\temail:", 2, "Use spaces"),
        ('classes:\n  c: {pattern: "E-\\d"}', 2, "Use single quotes"),
        ("classes:\n  c: {fields: [a}\n", 2, "not valid YAML"),
        ("notice: true\n---\nnotice: false", 2, "one YAML document"),
        ("notice: true\nstreaming:\xa0buffer", 2, "non-breaking"),
        ("classes:\n\xa0\xa0email:", 2, "non-breaking"),
        ("```yaml\nnotice: true\n```", 1, "Markdown fence"),
        ("notice: true\n\0", 2, "control character"),
        ("classes: &a\n  c: *a", 1, "nested past"),
        ("classes: &a\n  <<: *a", 1, "nested past"),
        pytest.param("[" * 600, 1, "nested past", id="deep"),
        ("notice: maybe", 1, "true or false"),
        ("expire_days: 30d", 1, "no unit"),
        ("expire_days: 0", 1, "greater than 0"),
        ("ner: {}", 1, "needs `model`"),
        ("upstream: ${GATEWAY_TEST_UNSET}", 1, "GATEWAY_TEST_UNSET is unset"),
        ("upstream: ${A:-b}", 1, "name alone"),
        ("classes:\n  c: {values_env: GATEWAY_TEST_UNSET}", 2, "`GATEWAY_TEST_UNSET` in"),
        ("classes:\n  c: {mode: tokn}", 2, "'token'"),
        ("classes:\n  c:\n    pattern: '(['", 3, "pattern of `c`"),
        ("classes:\n  c:\n    values:\n    - a\n    - ''", 5, "empty value"),
        ("classes:\n  c:\n    values:\n    - a\n    -\n", 5, "empty entry"),
        ("classes:\n  customerEmail:", 2, "Try `customer_email`"),
        ("classes:\n  c: {built_in: true}", 2, "`built_in`"),
        ("classes:\n  a: {fields: user_id}\n  b: {fields: userId}", 3, "both `a` and `b`"),
        ("classes:\n  a: {fields: 'items[0].id'}", 2, "lists need no index"),
        ("classes:\n  a: {fields: a..b}", 2, "empty step"),
        ("classes:\n  a: {fields: 'email, phone'}", 2, "square brackets"),
        ("classes:\n  a: {entities: ORG}", 2, "needs a model"),
        ("classes:\n  credential: {reveal: true}", 2, "cannot be revealed"),
        ("classes:\n  c: {reveal: true}", 2, "`mode: token`"),
        (BINDING + "emial", 4, "Did you mean `email`"),
        (BINDING + "c\nclasses: {c: {mode: masked}}", 4, "`mode: token`"),
        (BINDING + "phone\nclasses: {phone: {enabled: false}}", 4, "disabled"),
        (BINDING, 4, "neither"),
        (BINDING + "{classes: email, state: input.a}", 4, "both"),
        (BINDING + "{classes: email, when: }", 4, "no condition"),
        (BINDING + "{classes: email, when: {url: {}}}", 4, "no condition"),
        (BINDING + "{classes: email, when: {url: {host: 'https://a/'}}}", 4, "name alone"),
        (BINDING + "{classes: email, approval: nowhere}", 4, "not a URL"),
        (BINDING + "{state: inptu.a}\nnodes: {n: {}}", 4, "Did you mean `input`"),
        ("tools:\n  t: {bindings: {'**.a': email}}", 2, "only end a path"),
        ("tools:\n  t: {result: {fields: {a: nope}}}", 2, "no class `nope`"),
        ("upstream: api.example.com/v1", 1, "not a URL"),
        ("upstreams:\n- url: http://a:port", 2, "not a URL"),
        ("nodes:\n  first:\n  b: {reads: [input, frist]}", 3, "Did you mean `first`"),
        ("nodes:\n  input:", 2, "ambiguous"),
        ("mcp_servers:\n  s:", 2, "neither"),
        ("mcp_servers:\n  s: {url: 'http://a', command: b}", 2, "both"),
        ("mcp_servers:\n  s: {url: 'ftp://a'}", 2, "not a URL"),
        ("mcp_servers:\n  s: {command: b, tools: {t: {bindings: {a: x}}}}", 2, "no class `x`"),
        ("clients: {a: {key: long-enough}}", 1, "`upstream_key"),
        (HELD + "clients: {a: {key: abc}}", 2, "under 8"),
        (HELD + "clients:\n  a: {key: long-enough}\n  b: {key: long-enough}", 4, "same key"),
        (HELD + "clients: {a: {key: long-enough, node: n}}", 2, "no node `n`"),
        (HELD + "clients: {a: {key: long-enough, can_reveal: x}}", 2, "no class `x`"),
        (HELD + "clients: {a: {key: long-enough, can_reveal: credential}}", 2, "be revealed"),
    ],
)
def test_a_mistake_is_placed_and_explained(text, line, says):
    message = str(refusal(text))
    assert message.startswith(f"p.yaml:{line}: ")
    assert says in message


def test_mistakes_of_one_kind_are_listed_together():
    lines = str(refusal("notic: true\nstreamin: buffer")).splitlines()
    assert [line.split()[0] for line in lines] == ["p.yaml:1:", "p.yaml:2:"]


def test_a_key_on_each_upstream_is_enough_for_clients():
    text = "clients: {a: {key: long-enough}}\nupstreams:\n- {url: 'http://a', key: k}\n"
    assert list(parse_policy(text).clients) == ["a"]
    assert "each of `upstreams`" in str(refusal(text + "- {url: 'http://b'}"))


@pytest.mark.parametrize(
    "text",
    [
        "classes: {c: {values: [SECRET}}",
        "classes: {c: {values: a, SECRET}}",
        "classes: {c: {values: {SECRET, SECRET}}}",
        "classes: {c: {values: [SECRET: a]}}",
        "classes: {c: {values: [{SECRET: ''}]}}",
        "classes: {c: {values: [*SECRET]}}",
        "classes: {c: {values: [!SECRET a]}}",
        "classes: {c: {values_env: SECRET}}",
        "classes: {c: {values_env: '${HELD}'}}",
        "classes: {c: {values_file: '${HELD}'}}",
        "classes: {c: {mode: '${HELD}'}}",
        "classes: {c: {pattern: '(?P<${HELD}'}}",
        "classes: {c: {pattern: '(?&SECRET)'}}",
        "upstream: user:SECRET@host",
        "upstream_key: [SECRET]",
        "clients: {a: SECRET}",
        HELD + "clients: {a: {key: SECRET}, b: {key: SECRET}}",
        HELD + "clients: {a: {key: SECRET, can_reveal: '${HELD}'}}",
        BINDING + "${HELD}",
        BINDING + "{state: '${HELD}.a'}\nnodes:",
    ],
)
def test_no_message_quotes_a_value(text, monkeypatch):
    monkeypatch.setenv("HELD", SECRET)
    error = refusal(text.replace("SECRET", SECRET))
    assert SECRET not in "".join(traceback.format_exception(error))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.data())
def test_a_slip_of_the_hand_never_ends_in_a_traceback(data):
    text = presets()["refund"].read_text()
    at = data.draw(st.integers(text.index("classes:"), len(text)))
    typed = data.draw(st.text(" \n:,{}[]'\"*&!?|>-#$<x0", max_size=3))
    try:
        outcome = parse_policy(text[:at] + typed + text[at + data.draw(st.integers(0, 12)) :])
    except SetupError as error:
        assert str(error).startswith("policy:")
    else:
        assert isinstance(outcome, Policy)


@pytest.mark.parametrize(
    "rule",
    [
        r"{pattern: '(?m)^E-\d+$'}",
        r"{pattern: '^E-\d+|F-\d+$'}",
        "{pattern: '“[^”]+”'}",
        "{values: ['Acme, Inc.', '$5 plan', pa$$word]}",
        "{values: '${ODD_VALUE}'}",
        "{fields: [handle], allow: ['@ann.lee', 12345678/01]}",
    ],
)
@pytest.mark.parametrize("odd", ["$AB_12CD", "Acme, Inc."])
def test_what_only_resembles_a_slip_loads(rule, odd, monkeypatch):
    monkeypatch.setenv("ODD_VALUE", odd)
    assert "c" in parse_policy(f"classes:\n  c: {rule}").classes
