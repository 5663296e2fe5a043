"""What each feature and each way of running adds."""

import re
import secrets
import shutil
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import orjson

from benchmarks import chat, samples
from benchmarks.compare import Arm, Bench, Sample, heading, multiple, row, seconds
from benchmarks.exchange import Conversation, Exchange, Stream, always, tickets
from benchmarks.processes import BenchmarkError, Launch, free_port, started
from benchmarks.proxies import RELAY
from benchmarks.workloads import (
    POLICY,
    WORKLOADS,
    Source,
    Workload,
    recorded_stream,
    short_messages,
)

TURNS = (10, 100, 200)

_SMALL = replace(WORKLOADS["small"], per_round=600)
_AGENT = replace(WORKLOADS["agent"], per_round=24)
_STREAM = WORKLOADS["stream"]
_RECORDED_STREAM = replace(_STREAM, conversations=recorded_stream, protocol=chat.ANY_TEXT)
_TOKEN = re.compile(rb"\[\[p:email:\w+\]\]")
_TOOL = "find_user_id_by_email"
_SCHEMA = {"type": "object", "properties": {"email": {"type": "string"}}, "required": ["email"]}
_TOOLS = [{"type": "function", "function": {"name": _TOOL, "parameters": _SCHEMA}}]


async def scenarios(bench: Bench) -> AsyncIterator[str]:
    """CPU µs per request with and without one thing. Redis's own time is not counted."""
    yield heading("Scenario", "Beside", "Without", "With", "Multiple")
    policy = POLICY.read_text()
    plain = await bench.start()
    reveal = await bench.start(
        policy=policy.replace("classes:", "classes:\n  email: {reveal: true}")
    )
    buffer = await bench.start(policy=f"{policy}\nstreaming: buffer")
    redis = await bench.start(*await _redis(bench))
    two = await bench.start("--workers=2")
    observing = await bench.start(policy=f"{policy}\nenforce: false")
    observing_one = await bench.start(
        policy=policy.replace("classes:", "classes:\n  card: {enforce: false}")
    )
    said, call = (_using_a_token(_SMALL, use) for use in ("said", "call"))
    said_in_stream = _using_a_token(_STREAM, "said")
    pairs = [
        ("A call with a restored argument", "a text reply", said, plain, call),
        ("Reveal", "the token left in", said, reveal, _using_a_token(_SMALL, "revealed")),
        (
            "Reveal, streamed",
            "the token left in",
            said_in_stream,
            reveal,
            _using_a_token(_STREAM, "revealed"),
        ),
        ("`streaming: buffer`", "hold-back", _STREAM, buffer, _STREAM),
        ("Recorded replies, streamed", "generated ones", _STREAM, plain, _RECORDED_STREAM),
        ("Observing, agent", "enforcing", _AGENT, observing, _in_the_open(_AGENT)),
        ("Observing, stream", "enforcing", _STREAM, observing, _in_the_open(_STREAM)),
        ("Observing one class, agent", "enforcing", _AGENT, observing_one, _AGENT),
        ("Observing one class, stream", "enforcing", _STREAM, observing_one, _STREAM),
        ("Redis, small", "SQLite", _SMALL, redis, _SMALL),
        ("Redis, agent", "SQLite", _AGENT, redis, _AGENT),
        ("Two workers, small", "one", _SMALL, two, _SMALL),
        ("Two workers, agent", "one", _AGENT, two, _AGENT),
    ]
    for name, beside, usual, gateway, workload in pairs:
        got = await bench.compare({beside: Arm(plain, usual), name: Arm(gateway, workload)})
        yield row(name, beside, *_cells(got[beside], got[name]))


async def turns(bench: Bench) -> AsyncIterator[str]:
    """CPU µs for one turn of a long conversation, with a new email address in every turn."""
    yield heading("Turn", "KB", "Relay", "Gateway", "Multiple")
    workload = Workload(_long_conversation, 5, 1)
    relay, gateway = (
        Arm(await bench.start(name=RELAY), workload),
        Arm(await bench.start(), workload),
    )
    bare: dict[int, list[Sample]] = {turn: [] for turn in TURNS}
    guarded: dict[int, list[Sample]] = {turn: [] for turn in TURNS}
    for _ in range(bench.rounds):
        batch, done = bench.batch(gateway), 0
        for turn in TURNS:
            await bench.sample(turn, gateway, [each[done : turn - 1] for each in batch])
            timed, done = [each[turn - 1 : turn] for each in batch], turn
            guarded[turn].append(await bench.sample(turn, gateway, timed))
            bare[turn].append(await bench.attempt(relay, timed))
    for turn in TURNS:
        yield row(str(turn), f"{bare[turn][0].size / 1e3:.0f}", *_cells(bare[turn], guarded[turn]))


def _cells(base: list[Sample], other: list[Sample]) -> list[str]:
    costs = (f"{seconds(each) * 1e6:,.0f}" for each in (base, other))
    return [*costs, f"{multiple(other, base):.2f}"]


async def _redis(bench: Bench) -> list[str]:
    """Starts a server, and gives the gateway's flags for it."""
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        raise BenchmarkError("redis-server is not on PATH.")
    port, key = free_port(), bench.folder / "key"
    launch = Launch([program, "--bind", "127.0.0.1", "--port", str(port), "--save", ""])
    await bench.stack.enter_async_context(started(launch, port, bench.folder))
    key.touch(0o600)
    key.write_text(secrets.token_urlsafe(32))
    return [f"--vault=redis://127.0.0.1:{port}", f"--key-file={key}"]


def _in_the_open(workload: Workload) -> Workload:
    """The provider is meant to see every value."""

    def conversations(source: Source) -> Iterator[Conversation]:
        for conversation in workload.conversations(source):
            yield [replace(exchange, planted=()) for exchange in conversation]

    return replace(workload, conversations=conversations)


def _using_a_token(workload: Workload, use: str) -> Workload:
    """The model copies the address's token into a call, or into its text."""

    def conversations(source: Source) -> Iterator[Conversation]:
        for ticket in tickets:
            messages, planted = short_messages(source.random)
            body = source.encode(
                chat.request(ticket, messages, tools=_TOOLS, stream=workload.paced)
            )
            words = samples.prose(source.random, 1000).split()[: 100 if workload.paced else 40]
            answer = partial(_call, ticket) if use == "call" else partial(_text, ticket, words)
            yield [Exchange(ticket, body, answer, planted, () if use == "said" else planted[:1])]

    return replace(workload, conversations=conversations)


def _call(ticket: int, seen: bytes) -> bytes:
    arguments = orjson.dumps({"email": _TOKEN.findall(seen)[0].decode()}).decode()
    return chat.completion(ticket, chat.call(f"call_{ticket:x}", _TOOL, arguments))


def _text(ticket: int, words: list[str], seen: bytes) -> bytes | Stream:
    token = _TOKEN.findall(seen)[0].decode()
    pieces = [f" {word}" for word in words]
    pieces[20:20] = [" ", *re.findall(".{1,3}", token)]
    if b'"stream":true' in seen:
        return Stream(chat.events(ticket, pieces), 0.02)
    return chat.completion(ticket, {"role": "assistant", "content": "".join(pieces)})


def _long_conversation(source: Source) -> Iterator[Conversation]:
    while True:
        history: list[chat.Message] = []
        conversation = []
        for ticket in islice(tickets, max(TURNS)):
            address = samples.email(source.random)
            history.append(
                {"role": "user", "content": f"{samples.prose(source.random, 300)} {address}"}
            )
            body = source.encode(chat.request(ticket, history))
            history.append({"role": "assistant", "content": samples.prose(source.random, 300)})
            conversation.append(
                Exchange(ticket, body, always(chat.completion(ticket, history[-1])), (address,))
            )
        yield conversation
