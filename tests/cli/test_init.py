import json
import re

import pytest

from gateway.authoring.quoting import yaml_list, yaml_text
from gateway.policy.load import parse_policy
from tests.support import chat

ROWS = [
    {"Name": "Ann Lee", "Salary": "91000", "birth_date": "1980-01-02", "contact": "a@b.io", "dept": "ops"},
    {"Name": "Bo Ek", "Salary": "81000", "birth_date": "1981-03-04", "contact": "c@d.io", "dept": "it"},
]  # fmt: skip
FIELDS = {
    "person_name": ("Name",),
    "pay": ("Salary",),
    "birth_date": ("birth_date",),
    "email": ("contact",),
}


def table(separator):
    return "\r\n".join(map(separator.join, [ROWS[0], *(row.values() for row in ROWS)]))


def draft(run, sample):
    text = sample if isinstance(sample, str) else json.dumps(sample)
    result = run("init", "--from", "sample", files={"sample": text})
    assert result.exit_code == 0, result.exception
    return result.stdout


def fields_of(text):
    return {name: rule.fields for name, rule in parse_policy(text).classes.items() if rule.fields}


@pytest.mark.parametrize(
    "sample",
    [
        json.dumps(ROWS),
        "\ufeff" + json.dumps({"data": ROWS}, indent=2).replace("\n", "\r\n"),
        "\r\n\r\n".join(map(json.dumps, ROWS)),
        json.dumps({"messages": [chat.tool_result(ROWS)]}),
        "# exported\r\n```json\r\n" + "\r".join(map(json.dumps, ROWS)) + "\r\n```",
        table(","),
        table("\t"),
        "\ufeffStaff, all;;;;\r\n;;;;\r\n" + table(";") + "\r\n;;;;\r\n",
    ],
)
def test_every_form_of_a_sample_gives_the_same_fields(run, sample):
    text = draft(run, sample)
    assert fields_of(text) == FIELDS
    assert not re.search("Ann|Lee|91000|1980|@", text)
    shown = run("preview", "--policy", "p.yaml", "sample", files={"p.yaml": text}).stdout
    assert "ops" in shown and not re.search("Ann|Lee|91000|1980|@", shown)


def test_fields_are_found_in_prose_and_across_files(run):
    files = {"a.txt": "The record was {'salary': 91000}, and it failed.", "b.json": '{"dob": "x"}'}
    text = run("init", "--from", "a.txt", "b.json", files=files).stdout
    assert fields_of(text) == {"pay": ("salary",), "birth_date": ("dob",)}


@pytest.mark.parametrize(
    "sample",
    [
        {"Zelda Quux": "z@b.io", "zelda": "y@b.io"},
        [{"zelda": "z@b.io"}, {"zelda": "y@b.io"}],
        {"zelda@quux.email": {"salary": 1}, "zelda.quux@b.mail": "x"},
        {"salaries": {"Zelda Quux": 1}, "Zelda Quux": {"name": "x", "dob": "y"}},
        {"Zelda salary": 1, "zelda_quux_salary": 2, "4155551234_phone": "x"},
        [{"firstName": "Zelda", "zeldaPassword": "x"}] * 2,
        {"salary\n  zelda: {}\n# salary": 1, "\x1b[2J zelda token": 2, "${ZELDA}_token": 3},
        "Zelda Quux,z@b.io,12 Quux Street\nBo Ek,b@b.io,3 Elm Street\n",
        "Zelda Quux,Quux Street,ops\nBo Ek,Elm Street,it\nCy Oz,Oak Street,it\n",
        {"messages": [chat.user("hi")], "tools": [chat.tool("zelda@b.io", email={})]},
    ],
)
def test_keys_that_are_data_are_not_printed(run, sample):
    text = draft(run, sample)
    assert not re.search("zelda|quux|41555|\x1b", text, re.IGNORECASE)
    parse_policy(text)


def test_ordinary_fields_are_left_alone(run):
    sample = {"name": "Lamp", "max_tokens": 5, "nextPageToken": "x", "email_verified": True}
    assert fields_of(draft(run, sample | {"shipping": "fast", "hasPassword": False})) == {}


def with_tools(*tools, data=ROWS):
    return {"messages": [chat.tool_result(data)], "tools": list(tools)}


def bindings_of(text):
    tools = parse_policy(text).tools.items()
    return {
        f"{tool}.{path}": bound for tool, rule in tools for path, bound in rule.bindings.items()
    }


def test_a_support_agents_tools_are_bound(run):
    text = draft(
        run,
        with_tools(
            chat.tool("find_customer", name={}, login={"description": "Their email address."}),
            chat.tool("query_database", query={}, limit={"type": "integer"}),
            chat.tool("send_email", to={"type": "array", "items": {}}, cc={}, body={}),
            chat.tool("send_sms", to={}),
            chat.tool("create_ticket", note={}, reason={"enum": ["late"]}, owner={"format": "email"}),
            chat.tool("set_pay", job={"properties": {"salary": {"type": "integer"}}}),
            chat.tool("find_flights", **{"from": {}, "to": {}, "name": {}}),
        ),
    )  # fmt: skip
    everyday = {"person", "person_name", "email", "phone", "address"}
    bindings = bindings_of(text)
    assert {where: set(bound.classes) for where, bound in bindings.items()} == {
        "find_customer.name": {"person_name", "person"},
        "find_customer.login": {"email"},
        "query_database.query": everyday,
        "send_email.to": {"email"},
        "send_email.cc": {"email"},
        "send_email.body": everyday,
        "send_sms.to": {"phone"},
        "create_ticket.note": everyday,
        "create_ticket.owner": {"email"},
        "set_pay.job.salary": {"pay"},
    }
    assert bindings["query_database.query"].within == "sql" and "WARNING" in text
    assert parse_policy(text).enforce and not parse_policy(text).classes["person"].reveal
    chosen = parse_policy(re.sub(r"(?m)^( *)# (?=enforce:|reveal: true  #|person:)", r"\1", text))
    assert not chosen.enforce
    assert chosen.classes["person"].reveal and chosen.classes["person_name"].reveal


def test_a_shell_and_the_open_network_stay_commented_and_load_once_they_are_not(run):
    tools = [
        chat.tool("bash", command={}),
        chat.tool("web_search", query={}),
        chat.tool("get_page", url={}),
        chat.tool("http_request", body={}, email={}),
    ]
    text = draft(run, with_tools(*tools))
    assert bindings_of(text) == {}
    opened = bindings_of(re.sub(r"(?m)^( {6})# (?!WARNING)", r"\1", text))
    assert [bound.within for bound in opened.values()] == ["shell", None, "url", None, None]


@pytest.mark.parametrize("products", [[], [{"sku": "A1", "name": "Desk Lamp"}]])
@pytest.mark.parametrize("more", [{"email": "z@b.io"}, {"plan": "pro"}])
def test_a_row_on_its_own_is_matched(run, more, products):
    row = {"id": 7, "name": "Zelda Quux"} | more
    text = draft(run, {"customers": [row], "products": products})
    files = {"p.yaml": text, "rows": json.dumps([row, *products])}
    shown = run("preview", "--policy", "p.yaml", "rows", files=files).stdout
    assert not re.search("Zelda|Quux", shown + text) and "customers.name" not in text
    if products and "email" in more:
        assert "Desk Lamp" in shown


def test_a_key_inside_a_card_binds_nothing(run):
    sample = with_tools(chat.tool("get_order", id={}), data={"credit_card": {"id": "c-1"}})
    assert bindings_of(draft(run, sample)) == {}


def test_a_schema_that_refers_to_itself_ends(run):
    tool = chat.tool("find", email={}, more={"anyOf": [{"$ref": "#"}] * 200})
    assert "find.email" in bindings_of(draft(run, with_tools(tool)))


def test_a_header_alone_is_enough(run):
    assert fields_of(draft(run, "salary,dept\n")) == {"pay": ("salary",)}


def test_an_empty_file_and_broken_json_are_named(run):
    assert "e: is empty" in str(run("init", "--from", "e", files={"e": "\r\n"}).exception)
    result = run("init", "--from", "s.json", files={"s.json": '{"salary": 91'})
    assert str(result.exception).startswith("s.json: is neither JSON")


@pytest.mark.parametrize(
    "text", ["null", "No", "a: b", "#x", "${HOME}", "a\nb", "\x1b", "姓名", "1"]
)
def test_any_text_is_read_back_from_yaml_as_itself(text):
    assert list(parse_policy(f"tools: {{{yaml_text(text)}: }}").tools) == [text]
    policy = parse_policy(f"classes: {{a: {{fields: {yaml_list([text])}}}}}")
    assert policy.classes["a"].fields == (text,)
