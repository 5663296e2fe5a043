"""How well people are found in recorded conversations, and how often where there are none.

    python -m benchmarks.people CONVERSATIONS.jsonl [--half tuning] [--recorded EXCHANGES.jsonl]

Each conversation is sent turn by turn in a session of its own, with nothing declared. The model's
recorded calls are written with the tokens that it was shown, and must arrive as they were recorded.
"""

import argparse
import json
import re
import sysconfig
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics

from benchmarks import chat
from benchmarks.halves import HALVES, rows_of
from gateway.authoring.bodies import as_request
from gateway.authoring.sandbox import Sandbox
from gateway.core.stand_ins import TOKEN
from gateway.engine import data
from gateway.engine.rules import Guard
from gateway.engine.trip import Trip
from gateway.errors import Refusal
from gateway.policy.load import parse_policy
from gateway.policy.model import PEOPLE
from gateway.text.document import Document

CLASSES = [*PEOPLE, "email", "phone"]
POLICY = json.dumps({"notice": False, "tools": {"*": {"bindings": {"**": CLASSES}}}})
TO_HIDE = "first_name|last_name|full_name|address1|street|date_of_birth"
ALSO_THEIRS = "address2|city|state|country|zip|zip_code|user_id"
INSTRUCTING = ("system", "instructions", "systemInstruction", "description")


def texts_of(message: dict) -> list[str]:
    calls = message.get("tool_calls") or []
    return [message.get("content") or "", *(call["function"]["arguments"] for call in calls)]


def values_under(keys: str, row: dict) -> set[str]:
    """The labels: what the conversation's own records and calls hold under these keys."""
    text = "\n".join(text for message in row["messages"][1:] for text in texts_of(message))
    found = re.findall(rf'"({keys})": ?"([^"\\]+)"', text)
    return {part for key, value in found for part in (value.split() if "name" in key else [value])}


def any_of(values: set[str]) -> re.Pattern[str]:
    listed = "|".join(map(re.escape, sorted(values, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![A-Za-z0-9])(?:{listed})(?![A-Za-z0-9])")


def replay(guard: Guard, row: dict, counts: Counter[str], wrong: list[str]) -> None:
    labelled = values_under(TO_HIDE, row)
    occurrences = re.compile(any_of(labelled).pattern, re.IGNORECASE).findall
    theirs = any_of(labelled | values_under(ALSO_THEIRS, row))
    context, messages = Sandbox(guard).context, row["messages"]
    token_of: dict[str, str] = {}
    done = 0
    for turn, message in enumerate(messages):
        if message["role"] != "assistant" or turn < 2:
            continue
        body = {"model": "m", "messages": messages[:turn], "tools": row["tools"]}
        trip = Trip(guard, context, *as_request(body), Document(json.dumps(body).encode()))
        for written, sent in zip(messages[done:turn], trip.sent["messages"][done:], strict=True):
            before, after = "\n".join(texts_of(written)), "\n".join(texts_of(sent))
            left = occurrences(TOKEN.sub(" ", after))
            counts.update(occurrences=len(occurrences(before)), left=len(left))
            wrong += (f"left: {value}" for value in left)
            for token in (found[0] for found in TOKEN.finditer(after)):
                value = data.revealed(trip.context, token, frozenset(CLASSES))
                token_of[value] = token
                if token.split(":")[1] in PEOPLE:
                    is_right = bool(theirs.fullmatch(value) or occurrences(value))
                    counts.update(tokens=1, right=is_right)
                    wrong += [] if is_right else [f"hidden: {value}"]
        done = turn
        for call in message.get("tool_calls") or []:
            is_exact = arrives_exactly(trip, call, token_of)
            counts.update(calls=1, exact=is_exact)
            wrong += [] if is_exact else [f"call: {call['function']}"]


def arrives_exactly(trip: Trip, call: dict, token_of: dict[str, str]) -> bool:
    recorded = call["function"]["arguments"]
    arguments = any_of(set(token_of)).sub(lambda value: token_of[value[0]], recorded)
    message = chat.call(call["id"], call["function"]["name"], arguments)
    try:
        reply = json.loads(trip.scanned(chat.completion(0, message), ok=True))
    except Refusal:
        return False
    arrived = reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"]
    return json.loads(arrived) == json.loads(recorded)


def false_hits(guard: Guard, texts: list[str], role: str) -> str:
    """Every value that is hidden counts, also a real person's name."""
    names = rf"\[\[p:(?:{'|'.join(PEOPLE)}):\w+\]\]"
    hits = 0
    for text in texts:
        body = {"model": "m", "messages": [{"role": role, "content": text}]}
        sent = Sandbox(guard).request(*as_request(body))["messages"][0]["content"]
        hits += len(re.findall(rf"{names}(?:\.? {names})*", sent))
    size = sum(map(len, texts))
    return f"{hits} in {size / 1000:,.0f} KB, {hits / size * 100_000:.2f} in 100 KB"


def instructions_in(value: object, is_within: bool = False) -> Iterator[str]:
    """System prompts, and the descriptions of tools."""
    if isinstance(value, dict):
        is_within |= value.get("role") in ("system", "developer")
        for key, member in value.items():
            yield from instructions_in(member, is_within or key in INSTRUCTING)
    elif isinstance(value, list):
        for item in value:
            yield from instructions_in(item, is_within)
    elif is_within and isinstance(value, str) and " " in value:
        yield value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("conversations", type=Path)
    parser.add_argument("--half", choices=(*HALVES, "all"), default=HALVES[0])
    parser.add_argument("--recorded", type=Path, help="also count false hits, with its prompts")
    parser.add_argument("--show", action="store_true", help="list the mistakes")
    options = parser.parse_args()
    guard, counts, wrong = Guard(parse_policy(POLICY)), Counter[str](), list[str]()
    rows = rows_of(options.conversations, options.half)
    for row in rows:
        replay(guard, row, counts, wrong)
    hidden = 1 - counts["left"] / counts["occurrences"]
    print(f"{len(rows)} conversations: {hidden:.1%} of {counts['occurrences']} occurrences hidden")
    print(f"Precision: {counts['right'] / counts['tokens']:.1%} of {counts['tokens']} tokens")
    print(f"Calls that arrived exactly: {counts['exact']} of {counts['calls']}")
    if options.show:
        print(*Counter(wrong).most_common(), sep="\n")
    if options.recorded:
        recorded = [json.loads(line) for line in options.recorded.read_bytes().splitlines()]
        prompts = sorted(set(instructions_in([recorded, rows])))
        modules = [
            path
            for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*/*.py"))
            if path.parent.name not in ("test", "site-packages", "encodings", "pydoc_data")
        ]
        print("System prompts:", false_hits(guard, prompts, "system"))
        print("Python's manual:", false_hits(guard, list(topics.values()), "tool"))
        print("Code:", false_hits(guard, [path.read_text() for path in modules], "tool"))


if __name__ == "__main__":
    main()
