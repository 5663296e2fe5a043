"""Leaving out signed thinking that the provider would reject.

A signature covers the history that the model saw. The gateway can change that history: it learns a
value late, or starts to add the notice. So each block leaves a memo of how the gateway had edited
what came before it, and is sent back only under the same edits. What the client itself changes is
for the provider to judge.

A provider takes a history without its oldest blocks, but not one without a middle block. So a block
goes together with all that are older, and stays out, which keeps later turns alike.
"""

from gateway.core.interfaces import Session
from gateway.core.memos import Memo
from gateway.core.shapes import at
from gateway.outbound.members import list_at, string_at
from gateway.protocols.messages.digest import Digest, is_thinking
from gateway.protocols.signed import without_emptied
from gateway.text.exact_json import Json

_LEFT_OUT = "left out"
_NO_HISTORY: list[str] = []
_MOST_HISTORIES = 16
"""Compatible servers repeat signatures, so one block may have been made under several."""
_ENDING = 128
"""This much of a signature, and of its text, tells one block from another."""


_THINKING = Memo[Json]("thinking")


class ThinkingLedger:
    """Which of a request's thinking may be sent. Nothing is hashed unless there is some."""

    def __init__(
        self, session: Session, given: dict[str, Json], protected: dict[str, Json], *, notice: bool
    ) -> None:
        self._session = session
        self._given = given
        self._protected = protected
        self._notice = notice
        self._digest: Digest | None = None
        self._newest: Json = None
        """The last block that the provider has seen or made."""

    def acceptable(self) -> dict[str, Json]:
        """The protected body, without the thinking that the provider would reject."""
        messages = list_at(self._protected, "messages")
        given = list_at(self._given, "messages")
        thoughts = [
            (index, block)
            for index, message in enumerate(given)
            if type(message) is dict and message.get("role") == "assistant"
            if type(blocks := message.get("content")) is list
            for block in blocks
            if is_thinking(block)
        ]
        if thoughts:
            self._newest = thoughts[-1][1]
            messages = self._without_rejected(messages, thoughts)
        messages = without_emptied(given, messages, "content")
        is_same = messages is self._protected.get("messages") or not messages
        return self._protected if is_same else self._protected | {"messages": messages}

    def note(self, block: Json, *, replayable: bool) -> None:
        """Each block of the reply in turn, as the provider wrote it."""
        digest = self._digest or self._read()
        if not is_thinking(block):
            digest.unhashed.append(block)
            return
        if replayable:
            earlier = self._recall(block)
            histories = earlier if isinstance(earlier, list) else []
            if (now := digest.hex()) not in histories:
                self._remember(block, [*histories, now][-_MOST_HISTORIES:])
        else:  # the client may never have it, and then those before it would leave a gap
            for unusable in filter(None, (self._newest, block)):
                if self._recall(unusable) != _LEFT_OUT:
                    self._remember(unusable, _NO_HISTORY)
        self._newest = block

    def without_any(self, sent: dict[str, Json]) -> Json:
        """For when the provider rejects a block that left no memo. None if there is none."""
        given = list_at(sent, "messages")
        messages = [_without_thinking(message) for message in given]
        if messages == given:
            return None
        self._remember(self._newest, _LEFT_OUT)
        return sent | {"messages": without_emptied(given, messages, "content")}

    def _without_rejected(
        self, messages: list[Json], thoughts: list[tuple[int, Json]]
    ) -> list[Json]:
        digests = self._read().at_thought
        for count in range(len(thoughts), 0, -1):
            block = thoughts[count - 1][1]
            memo = self._recall(block)
            if memo == _LEFT_OUT:
                return _without(messages, thoughts[:count])
            if id(block) not in digests or (memo is not None and digests[id(block)] not in memo):
                shorter = _without(messages, thoughts[:count])
                # Newer blocks were signed over a message that is about to go.
                if any(not shorter[index]["content"] for index, _ in thoughts[:count]):
                    block, shorter = self._newest, _without(messages, thoughts)
                self._remember(block, _LEFT_OUT)
                return shorter
        return messages

    def _read(self) -> Digest:
        self._digest = Digest(self._given, self._protected, notice=self._notice)
        return self._digest

    def _recall(self, block: Json) -> Json:
        return _THINKING.recall(self._session, _seal(block))

    def _remember(self, block: Json, memo: Json) -> None:
        _THINKING.remember(self._session, _seal(block), content=memo)


def _seal(block: Json) -> str:
    signature, text = block.get("signature"), block.get("thinking")
    signature = signature if signature and type(signature) is str else string_at(block, "data")
    return signature[-_ENDING:] + (text[-_ENDING:] if type(text) is str else "")


def _without(messages: list[Json], oldest: list[tuple[int, Json]]) -> list[Json]:
    last = oldest[-1][0]
    shorter = [*map(_without_thinking, messages[:last]), *messages[last:]]
    gone = {_seal(block) for index, block in oldest if index == last}
    content = [b for b in messages[last]["content"] if not (is_thinking(b) and _seal(b) in gone)]
    shorter[last] = messages[last] | {"content": content}
    return shorter


def _without_thinking(message: Json) -> Json:
    blocks = list_at(message, "content") if at(message, "role") == "assistant" else []
    rest = [block for block in blocks if not is_thinking(block)]
    return message if len(rest) == len(blocks) else message | {"content": rest}
