import json
import logging
import random

import pytest

from gateway.core.shapes import DATA
from gateway.core.tree import leaves_of
from gateway.finding import sql
from gateway.finding.fields import FieldFinder
from gateway.policy.load import parse_policy
from gateway.text.spans import splice
from tests.support import database
from tests.support.database import BIRTHS, DIAGNOSES, NAMES, PRINTERS, SALARIES, SHELL_MODES

DECLARED = {"salary": "pay", "employee.diagnosis": "health"}
POLICY = parse_policy("""
classes:
  pay: {fields: salary, mode: token}
  health: {fields: employee.diagnosis, mode: token}
  person: {mode: token}
  birth_date: {mode: token}
""")
SECRETS = [*SALARIES, *NAMES, *BIRTHS, *DIAGNOSES]


def values_in(query, result):
    return sql.ResultReader([query], POLICY, (), [FieldFinder(DECLARED)]).values_in(result)


def shown(query, result):
    found = sorted(values_in(query, result))
    return splice(result, [(v.start, v.end, f"{v.quote}<{v.cls}>{v.quote}") for v in found])


def leaked(text):
    return [secret for secret in SECRETS if secret in text]


@pytest.mark.parametrize(
    ("query", "first_row"),
    [
        ("select id, birth_date as dob from employees", (7, "<birth_date>")),
        ("select min(salary), count(salary), count(*) from employees", ("<pay>", 3, 3)),
        ("select sum(case when salary > 70000 then 1 else 0 end) n from employees", (2,)),
        ("select dept as salary, salary as dept from employees", ("Sales", "<pay>")),
        ("select name || ': ' || salary from employees", ("<pay>",)),
        ("select id, rank() over (order by salary) r from employees order by id", (7, 3)),
        ("select p.name, e.name from products p join employees e on e.id = p.owner", ("Blue Kettle", "<person>")),
        ("with a as (select id, salary s from employees), b(x, y) as (select s, id from a) select y, x from b", (7, "<pay>")),
        ("select * from (select diagnosis d, dept from employees)", ("<health>", "Sales")),
        ("select name, (select max(salary) from employees) from products", ("Blue Kettle", "<pay>")),
        ("select id, price from products union all select id, salary from employees", (1, "<pay>")),
        ("select price from products except select salary from employees", (1850,)),
        ("select id, json_extract(data, '$.salary'), data ->> 'salary' from employees", (7, "<pay>", "<pay>")),
        ("select j.value from employees, json_each('[' || salary || ']') j", ("<pay>",)),
        ("select e.id, [salary] + 0, `birth_date` from employees e", (7, "<pay>", "<birth_date>")),
        ("with recursive r(a, b, n) as (select 0, salary, 0 from employees union all select b, 0, n + 1 from r where n < 1) select a, n from r", ("<pay>", 0)),
        ("with employees2 as (select * from employees) select dept, diagnosis d from employees2", ("Sales", "<health>")),
        ("update employees set dept = 'x' returning id, salary as s", (7, "<pay>")),
        ("select dept, 'salary' from employees where salary > 0 -- by salary", ("Sales", "salary")),
        ("select * from products", (1, "Blue Kettle", 4999, 7)),
    ],
)  # fmt: skip
def test_a_column_has_the_class_of_what_it_is_made_of(query, first_row):
    text = shown(query, json.dumps(database.run(query)[1]))
    assert tuple(json.loads(text)[0]) == first_row and not leaked(text)


@pytest.mark.parametrize(
    "query",
    [
        "select * from employees",
        "select 1 a, 2 b, 3 c, 4 d, 5 e, 6 f, 7 g union all select * from employees",
        "with t(a, b, c, d, e, f, g) as (select * from employees) select b, d, e, f from t",
        "select * from (select salary s, id from employees) join (select id from employees) using (id)",
        "select p.id, e.* from products p, employees e",
        "select salary as s from employees /*! where 1 */",
        "select " + "(" * 80 + "salary" + ")" * 80 + " as s from employees",
        "select salary as s from employees where id in (" + "1, " * 8000 + "7)",
    ],
    ids=lambda query: query[:50],
)
@pytest.mark.parametrize("printer", ["tuples", "dicts", "csv"])
def test_what_cannot_be_traced_is_hidden(query, printer):
    result = PRINTERS[printer](*database.run(query))
    assert leaked(result) and not leaked(shown(query, result))


QUERIES = {
    "select dept, name as who, id, birth_date as d, salary + 0, diagnosis as x from employees": ["Sales", "Field Support"],
    "select dept, max(salary), count(*) as n from employees group by 1": ["Sales", "Field Support"],
    "select salary s from employees": [],
    "select diagnosis as status from employees": [],
    "select min(birth_date) from employees": [],
}  # fmt: skip


@pytest.mark.parametrize("headers", [True, False])
@pytest.mark.parametrize("mode", SHELL_MODES)
def test_each_mode_of_the_sqlite_shell(mode, headers):
    for query, plain in QUERIES.items():
        result = database.from_shell(query, mode, headers)
        text = shown(query, result)
        assert leaked(result) and not leaked(text), text
        assert all(each in text for each in plain[: 1 if mode == "column" else 2]), text
        assert all(name in text for name in database.run(query)[0] if name in result), text


@pytest.mark.parametrize("printer", PRINTERS)
def test_each_way_that_a_program_prints_rows(printer):
    for query, plain in QUERIES.items():
        names, rows = database.run(query)
        result = PRINTERS[printer](names, rows)
        text = shown(query, result)
        assert not leaked(text), text
        assert all(
            each in text
            for each in (*plain, *names, "12", "Ask", "ok")
            if each in result.replace("91250", "")
        ), text
        if printer in ("lists", "records", "text in json"):
            assert type(json.loads(text)) is type(json.loads(result))


@pytest.mark.parametrize("mode", ["list", "csv", "json", "line", "column", "box", "html"])
def test_a_star_is_read_by_the_names_in_the_result(mode):
    query = "select * from employees where id < 9"
    text = shown(query, database.from_shell(query, mode, True))
    assert not leaked(text), text
    assert "Field Support" in text and "diagnosis" in text


@pytest.mark.parametrize(
    "result",
    [
        "Error: (sqlite3.OperationalError) no such column: salry\n[SQL: select salary s from employees]",
        'ERROR:  column "salry" does not exist\nLINE 1: select salry',
        '{"error": "no such column: salry"}',
        "(0 rows)",
        "Query returned no results.",
        "[]",
    ],
)
def test_errors_and_remarks_stay(result):
    assert shown("select salary s from employees", result) == result


@pytest.mark.parametrize(
    "result",
    ["Result: 91250", '{"result": 91250}', "1 row: 91250", "91250\n(1 row)", "Total rows 91250"],
)
def test_a_number_among_remarks_is_a_value(result):
    assert not leaked(shown("select max(salary) from employees", result))


def test_a_value_in_an_error_is_hidden():
    error = 'ERROR:  invalid input syntax for type integer: "gout"'
    assert shown("select diagnosis::int from employees", error) == error.replace("gout", "<health>")


def test_rows_that_open_as_an_error_are_rows():
    for mark in "|,":
        result = f"Error: sql timeout{mark}91250\nfine{mark}64400"
        assert not leaked(shown("select message, salary from employees", result))


def test_a_field_that_an_earlier_statement_stored_is_in_doubt():
    query = "create view v as select salary as s from employees; select s from v"
    assert shown(query, "[(91250,)]") == "[('<pay>',)]"
    assert shown("update employees set salary = 1", "3") == "3"


def test_a_result_that_is_cut_short_anywhere_shows_nothing():
    rng, query = random.Random(3), next(iter(QUERIES))
    for printer in PRINTERS.values():
        result = printer(*database.run(query))
        for end in rng.sample(range(len(result)), 25):
            assert not leaked(shown(query, result[:end])), result[:end]


def test_the_parser_logs_no_query(caplog):
    with caplog.at_level(logging.DEBUG):
        assert shown("exec report salary, 'Zorvath'", "91250") == "<pay>"
    assert "Zorvath" not in caplog.text


@pytest.mark.parametrize(
    ("key", "text", "is_query"),
    [
        ("query", "select salary s from employees", True),
        ("input", "select birth_date as dob from employees", True),
        ("command", "sqlite3 -csv hr.db 'select salary s from employees'", True),
        ("command", "psql hr <<'SQL'\n\\x\nselect salary s from employees;\nSQL", True),
        ("command", "grep -r 'select salary from' src", False),
        ("pattern", "SELECT salary FROM employees", False),
        ("content", "SELECT salary FROM employees", False),
        ("message", "Select a salary band from the list below.", False),
    ],
)
def test_which_arguments_are_queries(key, text, is_query):
    assert bool(sql.queries_in(leaves_of({key: text}, DATA))) == is_query


def test_any_query_and_any_result_give_spans_that_do_not_overlap():
    rng = random.Random(4)
    words = "select , from employees e salary name * e.* ( ) as s union with join using on 1 'a' count( values . ; into returning update set = case when then end lateral unnest( [ ]".split()
    marks = [
        *"[](){},|\n\t\"':=- \\",
        "  ",
        "s",
        "91250",
        "rows",
        "<tr>",
        "<td>",
        "---",
        "None",
        "id",
        "result",
        "│",
    ]
    queries = [
        "select * from employees",
        "select salary s from t",
        "select id, salary s, e.* from employees e",
    ]
    for _ in range(300):
        query = "select salary " + " ".join(rng.choices(words, k=rng.randint(0, 6)))
        for each in (query, rng.choice(queries)):
            result = "".join(rng.choices(marks, k=rng.randint(0, 25)))
            found = sorted(values_in(each, result))
            edges = [
                0,
                *(edge for value in found for edge in (value.start, value.end)),
                len(result),
            ]
            assert edges == sorted(edges), (each, result)
