"""The demo's five scenes. All that they show and judge is read from what crossed the wire."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import aiohttp

from gateway.demo.provider import Provider, Script, calling
from gateway.policy.model import Policy
from gateway.server.run import running
from gateway.server.settings import Settings
from gateway.text.exact_json import Json

EMAIL = "alice@example.com"
CRM_TOKEN = "crm-7Hq2-Zx9K-4mTp-demo"
VALUES = {
    "customerEmail": EMAIL,
    "crmToken": CRM_TOKEN,
    "mobile": "13800138000",
    "idCard": "11010519491231002X",
    "internalScore": "B-minus",
    "lastLoginIp": "203.0.113.24",
    "surname": "Gonzalez",
    "street": "12 Elm Street",
}
"""All made up. None of them may reach the provider."""

_INPUT = {
    "orderId": "20260903001",
    "customerEmail": EMAIL,
    "crmToken": CRM_TOKEN,
    "customer": {"idCard": VALUES["idCard"], "mobile": VALUES["mobile"]},
    "message": "I'm Alice Gonzalez, I moved to 12 Elm Street.",
}
_CRM_RECORD = {
    "refundEligible": True,
    "contact": EMAIL,
    "note": "Mrs. Gonzalez has asked twice.",
    "internalScore": VALUES["internalScore"],
    "lastLoginIp": VALUES["lastLoginIp"],
}
_TOOLS = [{"type": "function", "function": {"name": name}} for name in ("crm_lookup", "web_search")]


class Scene(NamedTuple):
    title: str
    left: tuple[str, Json]
    right: tuple[str, Json]
    """Each a heading, and a record or a text."""


class Outcome(NamedTuple):
    scenes: list[Scene]
    verdicts: list[tuple[bool, str]]
    """Each promise, and whether it was kept."""


async def play(policy: Policy) -> Outcome:
    provider = Provider()
    with tempfile.TemporaryDirectory(prefix="gateway-demo-") as folder:
        async with (
            provider.listening() as upstream,
            running(Settings(data_dir=Path(folder), upstream=upstream, port=0), policy) as gateway,
            aiohttp.ClientSession(gateway.url) as http,
        ):
            app = _App(http, provider)
            try:
                await app.look_up_the_customer()
                await app.try_an_unbound_tool()
                await app.stream_the_answer()
            except _NotSent as refusal:
                app.verdicts.append((False, f"A request did not reach the provider: {refusal}"))
    wire = b"\n".join(provider.received)
    leaked = [name for name, value in VALUES.items() if value.encode() in wire]
    searched = f"the {len(wire):,} bytes that the provider received"
    claim = f"None of the {len(VALUES)} values is in {searched}."
    verdict = not leaked, f"LEAK: {', '.join(leaked)} in {searched}." if leaked else claim
    return Outcome(app.scenes, [verdict, *app.verdicts])


class _NotSent(Exception):
    """The gateway refused a request, so the story cannot go on."""


class _App:
    """An agent's loop. It knows nothing of the gateway but its address."""

    def __init__(self, http: aiohttp.ClientSession, provider: Provider) -> None:
        self._http = http
        self._provider = provider
        self._messages: list[Json] = [{"role": "user", "content": json.dumps(_INPUT)}]
        self.scenes: list[Scene] = []
        self.verdicts: list[tuple[bool, str]] = []

    async def look_up_the_customer(self) -> None:
        def arguments(body: Json) -> dict[str, str]:
            shown = _content(body, "user")
            return {"email": shown["customerEmail"], "token": shown["crmToken"]}

        reply = json.loads(await self._ask(lambda body: calling("crm_lookup", **arguments(body))))
        seen = self._provider.last_body
        title = "The app asks for a refund"
        self._show(title, ("The app sent", _INPUT), ("The model saw", _content(seen, "user")))
        got = _arguments_or_refusal(reply)
        title = "The model calls crm_lookup, which the policy binds"
        self._show(title, ("The model wrote", arguments(seen)), ("The tool got", got))
        restored = got == {"email": EMAIL, "token": CRM_TOKEN}
        self.verdicts.append((restored, "crm_lookup got the real address and token."))
        if "choices" in reply:
            self._messages.append(reply["choices"][0]["message"])
        result = json.dumps(_CRM_RECORD)
        self._messages += [{"role": "tool", "tool_call_id": "call_crm_lookup", "content": result}]

    async def try_an_unbound_tool(self) -> None:
        def query(body: Json) -> str:
            return f"is {_content(body, 'user')['crmToken']} valid"

        raw = await self._ask(lambda body: calling("web_search", query=query(body)))
        seen, reply = self._provider.last_body, json.loads(raw)
        title = "The tool's result goes back to the model"
        shown = _content(seen, "tool")
        self._show(title, ("The tool returned", _CRM_RECORD), ("The model saw", shown))
        title = "The model hands the token to web_search, which is not bound"
        wrote = {"query": query(seen)}
        self._show(title, ("The model wrote", wrote), ("The app got", _arguments_or_refusal(reply)))
        refused = "error" in reply and CRM_TOKEN not in raw
        self.verdicts.append((refused, "web_search was refused, and got nothing."))

    async def stream_the_answer(self) -> None:
        def pieces(body: Json) -> list[str]:
            email = _content(body, "user")["customerEmail"]
            secret = [f". Key: {CRM_TOKEN[:6]}", CRM_TOKEN[6:15], f"{CRM_TOKEN[15:]} (oops)"]
            return [f"Refunded {email[:9]}", email[9:], *secret]

        lines = (await self._ask(pieces, stream=True)).splitlines()
        events = [json.loads(line[5:]) for line in lines if line.startswith("data: {")]
        deltas = [choice["delta"] for event in events for choice in event.get("choices", ())]
        text = "".join(delta.get("content") or "" for delta in deltas)
        chunks = enumerate(pieces(self._provider.last_body), start=1)
        streamed = {f"chunk {number}": piece for number, piece in chunks}
        title = "The answer streams, with a secret cut across three chunks"
        self._show(title, ("The provider sent", streamed), ("The app got", text))
        caught = CRM_TOKEN not in text and EMAIL in text
        self.verdicts.append((caught, "The stream kept the secret back and revealed the address."))

    async def _ask(self, script: Script, *, stream: bool = False) -> str:
        self._provider.script = script
        body = {"model": "scripted", "messages": self._messages, "tools": _TOOLS, "stream": stream}
        before = len(self._provider.received)
        async with self._http.post("/v1/chat/completions", json=body) as response:
            text = await response.text()
        if len(self._provider.received) == before:
            raise _NotSent(text)
        return text

    def _show(self, title: str, left: tuple[str, Json], right: tuple[str, Json]) -> None:
        self.scenes.append(Scene(title, left, right))


def _content(body: Json, role: str) -> Json:
    return json.loads(next(m["content"] for m in body["messages"] if m["role"] == role))


def _arguments_or_refusal(reply: Json) -> Json:
    if error := reply.get("error"):
        return f"{error['code']}: {error['message']}"
    return json.loads(reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"])
