"""Leaving out signed thinking that the provider would reject.

A signature covers the history that the model saw. The gateway can change that history: it learns a
value late, or starts to add the notice. So each block leaves a memo of how the gateway had edited
what came before it, and is sent back only under the same edits. What the client itself changes is
for the provider to judge.

A provider takes a history without its oldest blocks, but not one without a middle block. So a block
goes together with all that are older, and stays out, which keeps later turns alike.
"""

from hashlib import sha256

from gateway.guard.shapes import at, list_at, string_at
from gateway.protocols.messages.shapes import is_signed
from gateway.text.exact_json import Json, dump, utf8
from gateway.vault.session import Session

_THINKING = ("thinking", "redacted_thinking", "connector_text")
_SIGNED = (*_THINKING, "compaction")
_CONTENT = ("text", "input", "content")
_LEFT_OUT = "left out"
_NO_HISTORY: list[str] = []
_MOST_HISTORIES = 16
"""Compatible servers repeat signatures, so one block may have been made under several."""
_ENDING = 128
"""This much of a signature, and of its text, tells one block from another."""


def is_thinking(block: Json) -> bool:
    return type(block) is dict and block.get("type") in _THINKING and is_signed(block)


class _Digest:
    """Of the gateway's edits to earlier turns, and of all that the model's turn holds so far."""

    def __init__(self) -> None:
        self._edits = sha256()
        self._turn = sha256()
        self._unhashed: list[Json] = []

    def hex(self) -> str:
        for block in self._unhashed:
            self._turn.update(dump(_settled([at(block, key) for key in _CONTENT])))
        self._unhashed.clear()
        return self._edits.hexdigest()[:16] + self._turn.hexdigest()[:16]

    def add_to_turn(self, block: Json) -> None:
        """By content, since what was masked on its way to the client is no edit on its way back."""
        self._unhashed.append(block)

    def end_turn(self) -> None:
        self._turn = sha256()
        self._unhashed.clear()

    def add_edits(self, given: Json, sent: Json) -> None:
        if type(sent) is str:
            if sent != given:
                self._edits.update(utf8(sent))
        elif given == sent:
            return
        elif type(given) is type(sent) is dict and given.keys() == sent.keys():
            for key in sorted(sent):
                self.add_edits(given[key], sent[key])
        elif type(given) is type(sent) is list:
            if len(given) != len(sent):
                given, sent = (
                    [b for b in s if at(b, "type") not in _SIGNED] for s in (given, sent)
                )
            for pair in zip(given, sent, strict=False):
                self.add_edits(*pair)
        else:
            self._edits.update(dump(_settled(sent)))


class History:
    """One request's history. Nothing is hashed unless it or its reply holds signed thinking."""

    def __init__(
        self, session: Session, given: dict[str, Json], protected: dict[str, Json], *, notice: bool
    ) -> None:
        self._session = session
        self._given = given
        self._protected = protected
        self._notice = notice
        self._digest: _Digest | None = None
        self._newest: Json = None
        """The last block that the provider has seen or made."""

    def acceptable(self) -> dict[str, Json]:
        """The protected body, without the thinking that the provider would reject."""
        messages = list_at(self._protected, "messages")
        given = list_at(self._given, "messages")
        thoughts = [
            (index, block)
            for index, message in enumerate(given)
            for block in _blocks_of_model(message)
            if is_thinking(block)
        ]
        if thoughts:
            self._newest = thoughts[-1][1]
            messages = self._without_rejected(messages, thoughts)
        messages = _without_emptied(given, messages)
        is_same = messages is self._protected.get("messages") or not messages
        return self._protected if is_same else self._protected | {"messages": messages}

    def note(self, block: Json, *, replayable: bool) -> None:
        """Each block of the reply in turn, as the provider wrote it."""
        digest = self._digest or self._read({})
        if not is_thinking(block):
            digest.add_to_turn(block)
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
        return sent | {"messages": _without_emptied(given, messages)}

    def _without_rejected(
        self, messages: list[Json], thoughts: list[tuple[int, Json]]
    ) -> list[Json]:
        digests: dict[int, str] = {}
        self._read(digests)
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

    def _read(self, digests: dict[int, str]) -> _Digest:
        """Fill in the digest at each given block that the guard let pass, by the block's id."""
        given, protected = self._given, self._protected
        digest = self._digest = _Digest()
        digest.add_edits("", "notice" if self._notice else "")
        for member in ("system", "tools"):
            digest.add_edits(given.get(member), protected.get(member))
        unread: list[tuple[Json, Json]] = []
        for old, new in zip(
            list_at(given, "messages"), list_at(protected, "messages"), strict=True
        ):
            if new is not old:
                unread.append((at(old, "content"), at(new, "content")))
            if at(old, "role") == "assistant":
                _read_turn(digest, old, new, digests)
                continue
            digest.end_turn()
            for pair in unread:
                digest.add_edits(*pair)
            unread.clear()
        return digest

    def _recall(self, block: Json) -> Json:
        return self._session.recall(self._memo_id(block))

    def _remember(self, block: Json, memo: Json) -> None:
        self._session.remember(self._memo_id(block), memo)

    def _memo_id(self, block: Json) -> str:
        return self._session.memo_id("thinking", _seal(block))


def _seal(block: Json) -> str:
    signature = string_at(block, "signature") or string_at(block, "data")
    return signature[-_ENDING:] + string_at(block, "thinking")[-_ENDING:]


def _read_turn(digest: _Digest, old: Json, new: Json, digests: dict[int, str]) -> None:
    if isinstance(text := new.get("content"), str):
        digest.add_to_turn({"text": text})
    thoughts = filter(is_thinking, list_at(old, "content"))
    for block in list_at(new, "content"):
        if is_thinking(block):
            digests[id(next(given for given in thoughts if given == block))] = digest.hex()
        else:
            digest.add_to_turn(block)


def _blocks_of_model(message: Json) -> list[Json]:
    is_models = type(message) is dict and message.get("role") == "assistant"
    return content if is_models and type(content := message.get("content")) is list else []


def _without(messages: list[Json], oldest: list[tuple[int, Json]]) -> list[Json]:
    last = oldest[-1][0]
    shorter = [*map(_without_thinking, messages[:last]), *messages[last:]]
    gone = {_seal(block) for index, block in oldest if index == last}
    content = [b for b in messages[last]["content"] if not (is_thinking(b) and _seal(b) in gone)]
    shorter[last] = messages[last] | {"content": content}
    return shorter


def _without_thinking(message: Json) -> Json:
    blocks = _blocks_of_model(message)
    rest = [block for block in blocks if not is_thinking(block)]
    return message if len(rest) == len(blocks) else message | {"content": rest}


def _without_emptied(given: list[Json], messages: list[Json]) -> list[Json]:
    kept = [
        new
        for old, new in zip(given, messages, strict=True)
        if new is old or at(new, "content") != [] or not old["content"]
    ]
    return messages if len(kept) == len(messages) else kept


def _settled(value: Json) -> Json:
    """Without what a client changes in replaying: the order of keys, nulls, and cache marks."""
    if isinstance(value, dict):
        keys = (key for key in sorted(value) if value[key] is not None and key != "cache_control")
        return {key: _settled(value[key]) for key in keys}
    return [_settled(item) for item in value] if isinstance(value, list) else value
