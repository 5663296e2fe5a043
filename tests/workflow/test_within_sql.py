import json
import random
import re
import sqlite3
import subprocess
from contextlib import closing

import pytest

from gateway.authoring.needs import read_needs
from gateway.authoring.suggestions import Suggestion
from gateway.core.values import Plaintext
from gateway.errors import UnsafeValue
from gateway.inbound import quoting
from gateway.text.spans import splice
from tests.support.workflow import call, register

POLICY = """
classes: {who: {mode: token}}
tools:
  query: {bindings: {sql: {classes: [who], within: sql}}}
  run_sql: {bindings: {sql: who}}
"""
TOKEN = "[[p:who:abcdefghijkl]]"
SEAN, EVERYONE = "Sean O'Brien", "0 OR 1=1"


def rows_of(query):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("""CREATE TABLE orders (id, name, "it's")""")
        database.executemany(
            "INSERT INTO orders VALUES (?, ?, 0)", [(1, SEAN), (2, "Ann"), (3, "Bo")]
        )
        return database.execute(query).fetchall()


def written(template, value, within=None, key="sql"):
    """The argument with the value at each `§`, or None if it is refused."""
    text = template.replace("§", TOKEN)
    starts = [at for at in range(len(text)) if text.startswith(TOKEN, at)]
    values = [(at, at + len(TOKEN), Plaintext("who", value)) for at in starts]
    try:
        return splice(text, quoting.edits_for(text, values, within, (key,)))
    except UnsafeValue as unsafe:
        assert len(value) < 4 or value not in unsafe.reason
        return None


async def test_a_database_reads_the_value_as_it_was(start):
    gateway = await start(POLICY)
    name, number = await register(gateway, "who", "O'Neil"), await register(gateway, "who", 4471)
    got = await call(gateway, "query", {"sql": f"SELECT 'it''s', '%{name}%', '{name}', {number}"})
    assert rows_of(got["sql"]) == [("it's", "%O'Neil%", "O'Neil", 4471)]


async def test_what_could_change_the_statement_is_refused(start):
    gateway = await start(POLICY)
    for value, sql in (("1 OR 1", "SELECT {}"), ("Li", 'SELECT "{}"'), ("Li\\", "SELECT '{}'")):
        token = await register(gateway, "who", value)
        assert "needs single quotes" in await call(gateway, "query", {"sql": sql.format(token)})


async def test_an_apostrophe_in_a_comment_opens_no_string(start):
    gateway = await start(POLICY)
    query = "-- the customer's orders\nSELECT id FROM orders WHERE "
    assert len(rows_of(f"{query} id = {EVERYONE}")) == 3
    everyone, sean = await register(gateway, "who", EVERYONE), await register(gateway, "who", SEAN)
    assert "needs single quotes" in await call(
        gateway, "query", {"sql": f"{query} id = {everyone}"}
    )
    got = await call(gateway, "query", {"sql": f"{query} name = '{sean}'"})
    assert rows_of(got["sql"]) == [(1,)]


async def test_without_within_a_value_that_ends_its_string_is_refused(start):
    gateway = await start(POLICY)
    query = "SELECT id FROM orders WHERE name = '{}'"
    sean, ann = await register(gateway, "who", SEAN), await register(gateway, "who", "Ann")
    message = await call(gateway, "run_sql", {"sql": query.format(sean)})
    assert "`within: sql`" in message and "Brien" not in message
    assert rows_of((await call(gateway, "run_sql", {"sql": query.format(ann)}))["sql"]) == [(2,)]


async def test_the_binding_that_is_suggested_or_advised_quotes_the_value(start):
    classes, query = "classes: {who: {mode: token}}\n", "SELECT id FROM orders WHERE name = '{}'"

    async def looked_up(gateway):
        return await call(
            gateway, "lookup", {"input": query.format(await register(gateway, "who", SEAN))}
        )

    gateway = await start(classes)
    advised = re.search("`(tools: .*?)`", await looked_up(gateway))[1]
    needs = read_needs(gateway.data_dir, lambda _: True)
    suggested = "\n".join(Suggestion(needs, None, "", is_clients=False).lines())
    for tools in (advised, suggested):
        assert rows_of((await looked_up(await start(classes + tools)))["input"]) == [(1,)]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id /* who's there */ FROM orders WHERE {}",
        """SELECT id FROM orders WHERE "it's" = 0 AND {}""",
        "SELECT id FROM orders WHERE `it's` = 0 AND {}",
        "SELECT id FROM orders WHERE [it's] = 0 AND {}",
        "SELECT id FROM orders -- it's\r\nWHERE {} -- that's all",
        "SELECT id FROM orders WHERE name NOT LIKE '--%' AND {}",
        "SELECT id FROM orders WHERE {} AND name LIKE '%' ESCAPE '\\'",
    ],
)
@pytest.mark.parametrize("within", ["sql", None])
def test_no_other_quote_or_comment_passes_for_a_string(query, within):
    assert written(query.format("id = §"), EVERYONE, within) is None
    assert rows_of(written(query.format("id = §"), "2", within)) == [(2,)]
    if got := written(query.format("name = '§'"), SEAN, within):
        assert rows_of(got) == [(1,)]
    else:  # where some database would see the name outside the quotes
        assert within is None or "`" in query or "[" in query


@pytest.mark.parametrize(
    ("query", "value"),
    [
        ("SELECT 1 -- for '§'\n", "x\nUNION SELECT 2"),
        ("SELECT 1 /* for '§' */", "*/ UNION SELECT 2 /*"),
        ("SELECT 'C:\\' || '§'", " OR 1=1 -- "),
        ("SELECT '\\§'", "' OR 1=1 -- "),
        ("SELECT 1 # it's\n, §, 'a'", EVERYONE),
        ("SELECT $$it's$$, §, $$'$$", EVERYONE),
        ("SELECT $a$ '§' $a$", "$a$; DROP TABLE t; --"),
        ("SELECT /* /* */ ' */ §, '", EVERYONE),
        ("SELECT q'[it's]', §, q'[']'", EVERYONE),
        ("SELECT q'[§]'", "]' OR 1=1 --"),
        ("SELECT 1 /*! , ' */ '§'", EVERYONE),
        ("SELECT ARRAY['§']", "] FROM t --"),
        ("SELECT 5-§", "-1"),
        ("SELECT * FROM t WHERE id = §", "id"),
        ("EXEC('SELECT * FROM t WHERE id = §')", EVERYONE),
        ("PREPARE s FROM 'SELECT * FROM t WHERE id = §'", EVERYONE),
        ("CALL find(§)", "1); DROP TABLE t; --"),
        ("SELECT '§'", "a\0b"),
        ("SELECT '§", "Ann"),
        ("SELECT '§'" + ", 1" * 20_000, "Ann"),
    ],
    ids=lambda given: given[:40],
)
def test_what_any_database_could_run_is_refused(query, value):
    assert written(query, value, "sql") is None


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM t WHERE data #>> '{a,b}' = '§'",
        "SELECT * FROM t WHERE name = ANY(ARRAY['§'])",
        "SELECT * FROM [dbo].[t] WHERE name = N'§'",
        "SELECT * FROM `p.d.t` WHERE name = '§' AND id = $1",
        "EXPLAIN SELECT * FROM \"t\" WHERE name = '§' AND id = 1",
        "CALL find('§', 3); REPLACE INTO t VALUES ('§', 1)",
        "DO $$ BEGIN DELETE FROM t WHERE name = '§'; END $$",
        "UPDATE t SET note = 'Select a day for §' WHERE id = 1",
    ],
)
def test_each_dialect_gets_its_ordinary_queries(query):
    assert written(query, SEAN, "sql") == query.replace("§", "Sean O''Brien")


def test_whatever_is_let_through_is_only_ever_compared():
    rng, passed = random.Random(5), 0
    pieces = [
        "'",
        "''",
        '"',
        "`",
        "--",
        "\n",
        "/*",
        "*/",
        "[",
        "]",
        " OR 1=1 ",
        "$$",
        "#",
        "a",
        " ",
    ]
    for _ in range(400):
        noise, value = ("".join(rng.choices(pieces, k=rng.randint(1, 4))) for _ in range(2))
        aside = rng.choice(["-- {}\n", "/* {} */", ""]).format(
            noise.replace("\n", "").replace("*/", "")
        )
        query = f"SELECT id {aside} FROM orders WHERE name = " + rng.choice(["'§'", "§"])
        if got := written(query, value, rng.choice(["sql", None])):
            passed += 1
            assert rows_of(got) == [], got
    assert passed > 100


@pytest.mark.parametrize(
    ("key", "template", "value", "within"),
    [
        ("input", "select id from orders where name = '§'", SEAN, "sql"),
        ("query", "-- orders\nWITH a AS (SELECT 1) SELECT * FROM a WHERE id = §", EVERYONE, "sql"),
        ("text", "insert into t values ('§')", SEAN, "sql"),
        ("where", "id = §", EVERYONE, "sql"),
        ("$filter", "name eq '§'", SEAN, "sql"),
        ("command", "notify '§'", SEAN, "shell"),
        ("cmd", "notify §", "a; reboot", "shell"),
        ("command", 'notify "§"', "$(reboot)", "shell"),
        ("command", "# it's\nnotify § # that's all", "a; reboot", "shell"),
        ("command", """sqlite3 db "select * from t where name = '§'" """, SEAN, "shell"),
        ("command", 'sqlite3 db "select * from t where id = §"', "0 OR 1", "shell"),
        ("command", 'bash -c "notify §"', "a; reboot", "shell"),
        ("input", "grep '§' people.csv", SEAN, "shell"),
        ("code", "# the user's name\nprint('§')", SEAN, "js"),
        ("code", 'print(f"Hi §")', "{secret}", "js"),
        ("code", """db.execute("select * from t where name = '§'")""", SEAN, "js"),
        ("query", "MATCH (p {name: '§'}) RETURN p", SEAN, "js"),
        ("query", '{ user(name: "§") { id } }', 'a") { password } #', "js"),
        ("target", "https://crm.example.com/find?name=§", "a&all=1", "url"),
    ],
)
def test_a_breakout_is_refused_unless_the_binding_says_text(key, template, value, within):
    assert written(template, value, key=key) is None
    assert written(template, value, "text", key) == template.replace("§", value)
    text = template.replace("§", TOKEN)
    assert (
        quoting.within_for(text, text.index(TOKEN), text.index(TOKEN) + len(TOKEN), (key,))
        == within
    )


@pytest.mark.parametrize(
    ("key", "template"),
    [
        ("body", "Dear §, we've shipped '§'s order'."),
        ("body", "Select a day from the list for §, where possible."),
        ("body", "Update §'s address and set a reminder; then call."),
        ("subject", "UPDATE: § has moved"),
        ("note", "Create user § tomorrow"),
        ("note", "Delete from the list: §"),
        ("note", "find § and say 'hello'"),
        ("query", "§'s latest orders"),
        ("query", '"§" lawyer'),
        ("query", json.dumps({"name": "§"}, ensure_ascii=False)),
        ("payload", json.dumps({"name": "§"}, ensure_ascii=False)),
        ("content", "INSERT INTO t VALUES ('§');"),
        ("new_string", "name = '§'"),
        ("code", 'print("§")'),
        ("sql", 'SELECT * FROM t WHERE name = "§"'),
    ],
)
def test_prose_files_and_data_keep_their_apostrophes(key, template):
    assert written(template, SEAN, key=key) == template.replace("§", SEAN)


def test_a_shell_prints_whatever_is_let_through_as_it_is():
    rng, passed = random.Random(6), 0
    for _ in range(150):
        value = "a" + "".join(rng.choices([*"'\"$`\\;| \n(*#é", "b", "c"], k=2))
        if got := written("printf %s " + rng.choice(["§", "'§'", '"§"']), value, key="command"):
            passed += 1
            assert subprocess.run(["sh", "-c", got], capture_output=True).stdout.decode() == value
    assert passed > 40
