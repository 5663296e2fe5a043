import sqlite3
from contextlib import closing

from tests.support.workflow import call, register

POLICY = """
classes: {who: {mode: token}}
tools: {query: {bindings: {sql: {classes: [who], within: sql}}}}
"""


async def test_a_database_reads_the_value_as_it_was(start):
    gateway = await start(POLICY)
    name, number = await register(gateway, "who", "O'Neil"), await register(gateway, "who", 4471)
    got = await call(gateway, "query", {"sql": f"SELECT 'it''s', '%{name}%', '{name}', {number}"})
    with closing(sqlite3.connect(":memory:")) as database:
        assert database.execute(got["sql"]).fetchone() == ("it's", "%O'Neil%", "O'Neil", 4471)


async def test_what_could_change_the_statement_is_refused(start):
    gateway = await start(POLICY)
    for value, sql in (("1 OR 1", "SELECT {}"), ("Li", 'SELECT "{}"'), ("Li\\", "SELECT '{}'")):
        token = await register(gateway, "who", value)
        assert "needs single quotes" in await call(gateway, "query", {"sql": sql.format(token)})
