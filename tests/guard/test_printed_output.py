"""A value is found in what a program printed: between a terminal's colours, or as bytes."""

import json

import pytest

from gateway.inbound.channel import Channel
from tests.support.chat import tool_result
from tests.support.guarding import Guarded
from tests.support.provider import TOKEN

POLICY = "classes: {who: {fields: [who], mode: token}, project: {values: [Falcon], mode: token}}"
OUTPUT = "\x1b[1m{}\x1b[0m \x1b[1;33m{}\x1b[m\x1b[K \x1b[32m{}\x1b[0m \x1b[34mwho\x1b[0m: {}"


@pytest.mark.parametrize("spelled", [str, json.dumps, repr])
async def test_values_are_replaced_and_the_colours_stay(start, provider, spelled):
    gateway = await start(POLICY)
    values = "Falcon", "415-555-0132", "pat@example.test", "A-17"
    await gateway.chat(tool_result(spelled(OUTPUT.format(*values))))
    shown = TOKEN.sub("T", provider.last.json["messages"][-1]["content"])
    assert shown == spelled(OUTPUT.format(*"TTTT"))


@pytest.mark.parametrize("spelled", [str, json.dumps, repr])
@pytest.mark.parametrize("value", ["4111 1111 1111 1111", "415-555-0132", "10.20.30.40"])
async def test_a_colour_code_can_be_all_that_ends_a_value(start, provider, spelled, value):
    gateway = await start(POLICY)
    await gateway.chat(tool_result(spelled(f"{value}\x1b[1m\x1b[31mfailed")))
    shown = TOKEN.sub("T", provider.last.json["messages"][-1]["content"])
    assert shown == spelled("T\x1b[1m\x1b[31mfailed")


@pytest.mark.parametrize(
    ("written", "masked"),
    [
        ("4111 1111\x1b[0m 1111 1111 is it", "[card] is it"),
        ("to pat\x1b[1m@example.test now", "to [email] now"),
        ("to \x1b[1mpat@example.test now", "to \x1b[1m[email] now"),
    ],
)
def test_a_stream_may_be_cut_inside_a_colour_code(written, masked):
    guarded = Guarded(POLICY)
    guarded.protect()
    channel = Channel(guarded.context)
    assert "".join(map(channel.feed, written)) + channel.close() == masked


@pytest.mark.parametrize("value", ["王小明", "José Núñez", "𠮷田 太郎"])
async def test_a_known_value_is_found_in_printed_bytes(start, provider, value):
    gateway = await start(POLICY)
    await gateway.chat(tool_result({"who": value}), tool_result(repr(f"to {value}.".encode())))
    assert TOKEN.sub("T", provider.last.json["messages"][-1]["content"]) == "b'to T.'"
