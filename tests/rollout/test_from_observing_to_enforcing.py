"""Observe an agent, take what `gateway suggest` prints as it is, and enforce that."""

import asyncio
import importlib.util
import json
import re
import sqlite3

import httpx2
from click.testing import CliRunner

from benchmarks.halves import half_of
from gateway.cli import gateway as command
from tests.support import chat
from tests.support.harness import API_KEY
from tests.support.needs import require, shared_rows
from tests.support.provider import TOKEN
from tests.support.recorded import stand_ins_shown, with_stand_ins

OBSERVING = "enforce: false\nclasses:\n  crm_token: {fields: [crmToken]}\n"
CUSTOMERS = [
    {"first_name": "Maria", "last_name": "Gonzalez", "email": "maria.g@example.com", "phone": "415-555-0132", "crmToken": "crm-7Hq2Lx9"},
    {"first_name": "Sean", "last_name": "O'Brien", "email": "sobrien@example.org", "phone": "212-555-0199", "crmToken": "crm-Kv81Zt4"},
]  # fmt: skip


def suggested(gateway, *flags):
    result = CliRunner().invoke(command, ["suggest", "--data-dir", str(gateway.data_dir), *flags])
    assert result.exit_code == 0, result.output
    return result.stdout


def support_model(seen):
    """It copies what it is shown, be that a value or a token."""
    messages = [message for message in seen.json["messages"] if message["role"] != "system"]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if not results:
        call = (
            "find_customer",
            {"email": re.search(r"address is (\S+) and", messages[0]["content"])[1]},
        )
    else:
        who = json.loads(results[0])
        steps = [
            (
                "run_query",
                {"sql": f"SELECT status FROM orders WHERE surname = '{who['last_name']}'"},
            ),
            ("issue_refund", {"token": who["crmToken"], "amount": 25}),
            ("create_ticket", {"note": f"Call {who['first_name']} on {who['phone']}"}),
            (
                "send_email",
                {
                    "to": who["email"],
                    "body": f"Dear {who['first_name']} {who['last_name']}, it is done.",
                },
            ),
        ]
        if len(results) > len(steps):
            return chat.assistant(
                f"Thank you, {who['first_name']}. We wrote to {who['email']} today."
            )
        call = steps[len(results) - 1]
    message = chat.assistant(None, call)
    message["tool_calls"][0]["id"] = f"call_{len(results)}"
    return message


def run_agent(url, wire):
    """Gives all that its tools got and its users read. `wire` gets each request and reply."""
    from langchain.agents import create_agent
    from langchain.tools import tool
    from langchain_openai import ChatOpenAI

    happened = []

    @tool
    def find_customer(email: str) -> str:
        """Find a customer."""
        return json.dumps(next(each for each in CUSTOMERS if each["email"] == email))

    @tool
    def run_query(sql: str) -> str:
        """Query the orders."""
        database = sqlite3.connect(":memory:")
        database.execute("CREATE TABLE orders (surname, status)")
        database.executemany(
            "INSERT INTO orders VALUES (?, 'late')", [(each["last_name"],) for each in CUSTOMERS]
        )
        if "O'Brien" in sql:  # a model that sees the name doubles its quote
            assert not wire.get("enforced")
            sql = sql.replace("O'Brien", "O''Brien")
        happened.append(database.execute(sql).fetchall())
        return str(happened[-1])

    @tool
    def issue_refund(token: str, amount: int) -> str:
        """Refund."""
        happened.append((token, amount))
        return "done"

    @tool
    def create_ticket(note: str) -> str:
        """Open a ticket."""
        happened.append(note)
        return f"opened: {note}"

    @tool
    def send_email(to: str, body: str) -> str:
        """Write to a customer."""
        happened.append((to, body))
        return "sent"

    hooks = {
        "response": [lambda reply: wire["pairs"].append((reply.request.content, reply.read()))]
    }
    with httpx2.Client(event_hooks=hooks) as http:
        model = ChatOpenAI(
            model="m", base_url=f"{url}/v1", api_key=API_KEY, http_client=http, max_retries=0
        )
        agent = create_agent(
            model,
            [find_customer, run_query, issue_refund, create_ticket, send_email],
            system_prompt="Help the customer.",
        )
        for customer in CUSTOMERS:
            asked = f"My address is {customer['email']} and my order is late."
            happened.append(agent.invoke({"messages": [chat.user(asked)]})["messages"][-1].content)
    return happened


async def test_an_unchanged_langgraph_agent(start, provider, tmp_path, monkeypatch):
    require(importlib.util.find_spec("langchain_openai"), "needs the `frameworks` extra")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    values = [value for customer in CUSTOMERS for value in customer.values()]
    provider.answer = chat.answering(support_model)
    direct, watched = {"pairs": []}, {"pairs": []}
    expected = await asyncio.to_thread(run_agent, provider.url, direct)
    provider.seen.clear()

    (tmp_path / "policy.yaml").write_text(OBSERVING)
    observing = await start(OBSERVING)
    assert await asyncio.to_thread(run_agent, observing.url, watched) == expected
    assert watched == direct and [seen.raw for seen in provider.seen] == [
        sent for sent, _ in direct["pairs"]
    ]
    on_disk = b"".join(path.read_bytes() for path in observing.data_dir.iterdir())
    assert not any(value.encode() in on_disk for value in values)

    provider.seen.clear()
    enforcing = await start(suggested(observing, "--policy", str(tmp_path / "policy.yaml")))
    assert (
        await asyncio.to_thread(run_agent, enforcing.url, {"pairs": [], "enforced": True})
        == expected
    )
    assert [value for value in values if value in provider.everything] == []
    assert {(line["status"], line["enforced"]) for line in enforcing.audit()} == {(200, True)}


def calls_of(rows):
    for row in rows:
        for turn, recorded in enumerate(row["messages"]):
            if recorded.get("tool_calls") and turn > 1:
                yield {"messages": row["messages"][:turn], "tools": row["tools"]}, recorded


async def test_one_half_of_the_recorded_conversations_teaches_the_other(start, provider):
    """Run it with `-s` for the share that the docs give."""
    rows = shared_rows("agent-conversations.jsonl")
    observing = await start("enforce: false")
    for body, recorded in calls_of(row for row in rows if half_of(row) == "tuning"):
        provider.answer = chat.completion(recorded)
        assert (await observing.post(body)).status == 200
        provider.seen.clear()
    enforcing = await start(suggested(observing) + "notice: false\n")
    passed, with_tokens = [], []
    for body, recorded in calls_of(row for row in rows if half_of(row) == "held-out"):

        def write(seen, body=body, recorded=recorded):
            written = with_stand_ins(
                recorded, stand_ins_shown(body["messages"], seen.json["messages"])
            )
            with_tokens.append(bool(TOKEN.search(json.dumps(written["tool_calls"]))))
            return chat.completion(written)

        provider.answer = write
        reply = await enforcing.post(body)
        passed.append(
            reply.status == 200
            and json.loads(reply.body)["choices"][0]["message"]["tool_calls"]
            == recorded["tool_calls"]
        )
        assert not re.search(r"\w@\w+\.\w", provider.seen.pop().raw.decode())
    needed = [ok for ok, has_token in zip(passed, with_tokens, strict=True) if has_token]
    print(
        f"{sum(passed)} of {len(passed)} calls arrive exactly; {sum(needed)} of the {len(needed)} with a token"
    )
    assert len(needed) > 50 and sum(passed) >= 0.95 * len(passed)
