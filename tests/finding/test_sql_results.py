"""A query's result is read by its query, by whichever route the two come."""

import json

import pytest

from tests.support import chat, database, gemini
from tests.support.database import SALARIES
from tests.support.harness import arguments_of
from tests.support.provider import TOKEN

POLICY = """
classes: {pay: {fields: salary, mode: token}}
tools: {set_pay: {bindings: {amount: pay}}}
"""
QUERY = "select dept, salary as s, count(*) as n from employees group by id"
NAMES, ROWS = database.run(QUERY)


def assert_only_pay_is_hidden(sent):
    assert not any(salary in sent for salary in SALARIES)
    assert "Field Support" in sent and len(set(TOKEN.findall(sent))) == 3


async def test_tuples_as_langchain_prints_them_and_their_way_back(start, provider):
    gateway = await start(POLICY)
    provider.answer = chat.answering(
        lambda seen: chat.assistant(None, ("set_pay", {"amount": seen.token("pay")}))
    )
    asked = chat.assistant(None, ("sql_db_query", {"query": QUERY}))
    answer = await gateway.chat(asked, chat.tool_result(str(ROWS)))
    assert_only_pay_is_hidden(provider.everything)
    assert arguments_of(answer) == {"amount": 91250}


async def test_the_same_rows_answer_another_query_as_they_are(start, provider):
    gateway = await start(POLICY)
    for query, is_shown in (
        ("select name, price from products", True),
        ("select dept, salary from t", False),
    ):
        await gateway.chat(
            chat.assistant(None, ("run", {"sql": query})), chat.tool_result("Kettle|49990")
        )
        assert (b"49990" in provider.seen[-1].raw) == is_shown


async def test_a_field_that_is_declared_for_one_tool(start, provider):
    gateway = await start(
        "{classes: {pay: {mode: token}}, tools: {run: {result: {fields: {salary: pay}}}}}"
    )
    await gateway.chat(chat.assistant(None, ("run", {"sql": QUERY})), chat.tool_result(str(ROWS)))
    assert_only_pay_is_hidden(provider.everything)


@pytest.mark.parametrize(
    "result",
    [
        {"rows": ROWS},
        {"result": str(ROWS)},
        {"output": [dict(zip(NAMES, row, strict=True)) for row in ROWS]},
    ],
)
async def test_a_function_response(start, provider, result):
    gateway, provider.answer = await start(POLICY), gemini.chunk("ok")
    contents = [gemini.model(gemini.call("run", {"sql": QUERY})), gemini.tool_result(result, "run")]
    await gateway.post({"contents": contents}, gemini.WHOLE)
    assert_only_pay_is_hidden(provider.everything)


async def test_a_result_whose_call_was_trimmed_from_the_history(start, provider):
    gateway = await start(POLICY)
    provider.answer = chat.answering(chat.assistant(None, ("run", {"sql": QUERY})))
    await gateway.chat(chat.user("Who earns what?"))
    await gateway.restart()
    await gateway.chat(chat.tool_result(str(ROWS)))
    assert_only_pay_is_hidden(provider.everything)


async def test_an_mcp_server(start, provider):
    gateway = await start(POLICY + f"mcp_servers: {{db: {{url: '{provider.url}/mcp'}}}}")
    secret = {"env": [{"name": "DB_PASSWORD", "value": "Vx7kq2Lm9zTb"}]}
    text = {"type": "text", "text": database.PRINTERS["csv"](NAMES, ROWS)}

    async def answer_to(arguments, **result):
        provider.answer = {"jsonrpc": "2.0", "id": 1, "result": result}
        params = {"name": "run", "arguments": arguments}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        return json.dumps(json.loads((await gateway.post(call, "/mcp/db")).body)["result"])

    assert_only_pay_is_hidden(
        await answer_to({"sql": QUERY}, content=[], structuredContent={"result": ROWS})
    )
    assert_only_pay_is_hidden(await answer_to({"sql": QUERY}, content=[text]))
    shown = await answer_to({}, content=[], structuredContent=secret)
    assert "DB_PASSWORD" in shown and "Vx7kq2Lm9zTb" not in shown
