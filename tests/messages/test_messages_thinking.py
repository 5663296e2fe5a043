"""Signed thinking, against a provider that checks it as Anthropic does."""

import json
from hashlib import sha256

import pytest

from tests.support.messages import (
    answering,
    ask,
    assistant,
    message,
    text,
    thinking,
    tool,
    tool_result,
    tool_use,
    user,
)
from tests.support.provider import Reply
from tests.support.values import EMAIL, KEY, POLICY, SECRET

LATE = "crm-7Hq2LxWp"
LEARNING = user(json.dumps({"crmToken": LATE}))


class Signer:
    """Rejects thinking that was edited, whose history changed, or that follows a gap."""

    def __init__(self):
        self.issued = {}
        self.rejections = 0
        self.script = []
        """The next replies. A string in a list stands for a thought."""

    def __call__(self, seen):
        body = seen.json
        if problem := self._problem(body):
            self.rejections += 1
            error = {"type": "invalid_request_error", "message": problem}
            return Reply({"type": "error", "error": error}, 400)
        planned = self.script.pop(0) if self.script else [["Let me see."], text("Fine.")]
        content = []
        for block in planned(seen) if callable(planned) else planned:
            if isinstance(block, list):
                block = thinking(block[0], f"signature-{len(self.issued)}")
                history = _hash(body, body["messages"], content)
                self.issued[block["signature"]] = (len(self.issued), block, history)
            content.append(block)
        return message(*content)

    def _problem(self, body):
        numbers = []
        for turn, each in enumerate(body["messages"]):
            if not each["content"]:
                return "messages must have non-empty content"
            for index, block in enumerate(each["content"]):
                if block["type"] == "thinking":
                    number, original, history = self.issued[block["signature"]]
                    numbers.append(number)
                    if block != original:
                        return "thinking cannot be modified"
                    if history != _hash(body, body["messages"][:turn], each["content"][:index]):
                        return "the block is bound to a different conversation"
        has_gap = numbers and numbers != list(range(numbers[0], numbers[-1] + 1))
        return "a middle block is missing" if has_gap else ""


def _hash(body, turns, same_turn):
    def kept(blocks):
        return [b | {"cache_control": None} for b in blocks if b["type"] != "thinking"]

    history = [body.get("system"), body.get("tools"), [kept(t["content"]) for t in turns]]
    return sha256(json.dumps([history, kept(same_turn)], sort_keys=True).encode()).hexdigest()


class Conversation:
    def __init__(self, gateway, provider, stream):
        self.gateway, self.provider, self.stream = gateway, provider, stream
        self.signer = Signer()
        self.turns = []
        provider.answer = answering(self.signer)

    async def say(self, turn, reply=None, **options):
        """The numbers of the thoughts that reached the provider."""
        self.signer.script += [reply] if reply else []
        self.turns.append(user(turn) if isinstance(turn, str) else turn)
        self.turns.append(await ask(self.gateway, *self.turns, stream=self.stream, **options))
        blocks = [b for each in self.provider.last.json["messages"] for b in each["content"]]
        return [int(b["signature"].split("-")[1]) for b in blocks if b["type"] == "thinking"]

    async def goes_on(self):
        """New thinking is kept and each request extends the last, also after a restart."""
        for _ in range(2):
            before = self.provider.last.json["messages"]
            await self.gateway.restart()
            assert (await self.say("And then?"))[-1] == len(self.signer.issued) - 2
            assert self.provider.last.json["messages"][: len(before)] == before
        assert self.signer.rejections == 0


@pytest.fixture
async def talk(start, provider, stream):
    return Conversation(await start(POLICY), provider, stream)


async def test_thinking_survives_tokens_restored_calls_and_moving_cache_marks(talk):
    def call(seen):
        return [[f"Use {seen.tokens[0]}"], tool_use("crm_lookup", {"token": seen.tokens[0]})]

    await talk.say(user(text(SECRET, cache_control={"type": "ephemeral"})), call)
    assert talk.turns[1]["content"][0]["thinking"] == f"Use {talk.provider.last.tokens[0]}"
    del talk.turns[0]["content"][0]["cache_control"]
    assert await talk.say(user(tool_result({"email": EMAIL}))) == [0]
    assert await talk.say("More") == [0, 1]
    await talk.goes_on()


async def test_a_value_learned_late_is_not_sent(talk):
    await talk.say(f"Hello {EMAIL}")
    await talk.say(f"Look up {LATE}")
    assert await talk.say("Well?") == [0, 1]
    talk.provider.seen.clear()
    assert await talk.say(LEARNING) == []
    await talk.goes_on()
    assert LATE not in talk.provider.everything


async def test_the_notice_appears(talk):
    await talk.say("Hello")
    assert await talk.say("More") == [0]
    assert await talk.say(f"I am {EMAIL}") == []
    await talk.goes_on()


async def test_a_thought_that_holds_a_late_value_goes_with_the_older_ones(talk):
    await talk.say(EMAIL)
    await talk.say("Guess", [[f"It may be {LATE}"], text("No idea.")])
    await talk.say("More")
    talk.provider.seen.clear()
    assert await talk.say(LEARNING) == [2]
    await talk.goes_on()
    assert LATE not in talk.provider.everything


async def test_no_empty_message_is_left(talk):
    await talk.say(EMAIL, [[f"It may be {LATE}"]])
    await talk.say("More")
    assert await talk.say(LEARNING) == []
    await talk.goes_on()


@pytest.mark.parametrize("value", [SECRET, KEY])
async def test_a_thought_that_gives_a_value_away_never_reaches_the_client(talk, value):
    await talk.say(EMAIL)
    await talk.say("Guess", [[f"It is {value}"], text("No idea.")])
    assert talk.turns[-1] == assistant("No idea.")
    await talk.say("More")
    await talk.goes_on()


async def test_a_thought_after_masked_text_of_the_same_reply(talk):
    await talk.say(EMAIL, [["First"], text("Try new@example.test"), ["Second"], text("Done.")])
    assert await talk.say("More") == []
    await talk.goes_on()


async def test_thoughts_between_other_blocks_and_made_up_addresses_are_kept(talk):
    search = tool_use("web_search", {"query": "a"}, type="server_tool_use")
    await talk.say(EMAIL, [["Maybe new@example.test"], text("Hm."), search, ["So"], text("Done.")])
    assert await talk.say("More") == [0, 1]
    await talk.goes_on()


async def test_what_the_client_changes_is_for_the_provider_to_judge(talk):
    await talk.say(EMAIL, system="Monday", tools=[tool("a")])
    talk.provider.answer = answering(message("ok"))
    assert await talk.say("More", system="Tuesday", tools=[tool("b")]) == [0]


async def test_thinking_from_before_the_gateway_is_left_out_once_rejected(talk):
    history = _hash({}, [user(EMAIL)], [])
    talk.signer.issued["signature-0"] = (0, thinking("Old", "signature-0"), history)
    talk.turns += [user(EMAIL), assistant(thinking("Old", "signature-0"), "Hello.")]
    assert await talk.say("More") == []
    assert talk.signer.rejections == 1
    talk.signer.rejections = 0
    await talk.goes_on()
