"""A value is planted at each position that the SDKs' request types have, and looked for upstream."""

import json
import re
from collections import defaultdict
from itertools import count
from pathlib import Path

import pytest
from pydantic.alias_generators import to_snake

from tests.support.positions import every_position, planted
from tests.support.provider import Reply

VALUE = "Qz7-Wm4Kx9Lp"
BATCH = 100
SECURITY = Path(__file__).parent.parent / "docs" / "security.md"


async def send_all(gateway, provider, bodies_by_path, beside=None):
    """Gives what the provider received, and the refusals. Items of one list travel together."""
    provider.answer = Reply({})
    refusals = []

    async def send(path, member, items):
        reply = await gateway.post({member: items} | (beside or {}), path)
        if reply.status != 200 and isinstance(items, list) and len(items) > 1:
            await send(path, member, items[: len(items) // 2])
            await send(path, member, items[len(items) // 2 :])
        elif reply.status != 200:
            refusals.append(({member: items}, reply))

    for path, bodies in bodies_by_path.items():
        lists = defaultdict(list)
        for ((member, value),) in (body.items() for body in bodies):
            if isinstance(value, list):
                lists[member] += value
            else:
                await send(path, member, value)
        for member, items in lists.items():
            for start in range(0, len(items), BATCH):
                await send(path, member, items[start : start + BATCH])
    return [seen.json for seen in provider.seen], refusals


def places_of(value, text, place=()):
    """Each step is the `type` of an object and one of its keys."""
    if isinstance(value, dict):
        for key, member in value.items():
            steps = (*place, f"{value.get('type')}.{to_snake(key)}")
            if text in key:
                yield (*place, ".(a key)")
            yield from places_of(member, text, steps)
    elif isinstance(value, list):
        for item in value:
            yield from places_of(item, text, place)
    elif text in str(value):
        yield place


def bodies(kinds, value, key="k"):
    return {
        path: [planted(position, value, key) for position in found if position.kind in kinds]
        for path, found in every_position().items()
    }


def documented():
    """The keys in the table of what passes unread, some as `owner.key`."""
    section = SECURITY.read_text().split("## What passes unread")[1].split("\n## ")[0]
    rows = [line.split("|")[2] for line in section.splitlines() if line.startswith("| ")]
    return set(re.findall(r"`([\w.*]+)`", " ".join(rows)))


def exemption_of(place, exemptions):
    """The entry that covers a place, or else the place itself."""
    keys = [step.split(".")[-1] for step in place]
    names = [keys[-1], place[-1], ".".join(keys[-2:]), *(f"{key}.*" for key in keys[:-1])]
    return next((name for name in names if name in exemptions), " / ".join(place))


def policy(rule):
    return f"{{notice: false, classes: {{planted: {{mode: token, {rule}}}}}}}"


async def survivors(gateway, provider, sent, beside=None):
    received, refusals = await send_all(gateway, provider, sent, beside)
    # Only attachments and links are refused. The last check, which means a bug, never fires.
    for body, reply in refusals:
        assert reply.status == 400 and re.search(rb"attachment|link", reply.body), (body, reply)
        assert VALUE.encode() not in reply.body
    exemptions = documented()
    return {exemption_of(place, exemptions) for place in places_of(received, VALUE)}


async def test_a_registered_value_survives_only_where_the_docs_say(start, provider):
    gateway = await start(policy(f"values: [{VALUE}]"))
    sent = bodies(("text", "keyword", "key", "member"), VALUE)
    assert sum(map(len, sent.values())) > 5000
    assert await survivors(gateway, provider, sent) == documented()


@pytest.mark.parametrize(
    ("kind", "value"), [("member", VALUE), ("text", f"crmToken: {VALUE}")], ids=["key", "in text"]
)
async def test_a_declared_field_survives_nowhere_else(start, provider, kind, value):
    """Each has a value of its own, so that none is replaced for having been learned elsewhere."""
    gateway = await start(policy("fields: [crmToken]"))
    numbers = count()
    sent = {
        path: [
            planted(p, f"{value}{next(numbers):05}", "crmToken") for p in found if p.kind == kind
        ]
        for path, found in every_position().items()
    }
    assert await survivors(gateway, provider, sent) <= documented()


def is_argument(position):
    """The built-in tools' arguments have keywords of their own, but are a call's data."""
    return re.search(r"'(?:actions?|operation|partialArgs)': [\[{]", repr(position.body))


async def test_no_field_takes_a_keyword_for_its_value(start, provider):
    keywords = {
        path: [planted(p, p.right) for p in found if p.kind == "keyword" and not is_argument(p)]
        for path, found in every_position().items()
    }
    keys = set(re.findall(r'"(\w+)":', json.dumps(keywords)))
    gateway = await start(policy(f"fields: {json.dumps(sorted(keys))}"))
    received, refusals = await send_all(gateway, provider, keywords)
    assert not refusals
    assert {" / ".join(place) for place in places_of(received, ":planted:")} == set()


async def test_a_value_that_the_request_declares_never_trips_the_last_check(start, provider):
    """A learned value does not change structure either, and the last check knows that."""
    gateway = await start(policy("fields: [crmToken]"))
    sent = bodies(("text", "keyword", "key", "member"), VALUE)
    left = await survivors(gateway, provider, sent, {"crmToken": VALUE}) - documented()
    structure = r"\.(?:\(a key\)|required|ref|property_ordering)$"
    assert {place for place in left if not re.search(structure, place)} == set()
