"""What one session knows, in memory. Changes queue up in `unsaved` until the vault commits them."""

import time
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import count
from threading import RLock

from msgspec import Struct

from gateway.core.values import TO_STORE, Plaintext, Reach, Value
from gateway.errors import Refusal
from gateway.index.directory import Directory
from gateway.index.known import KnownValues
from gateway.text.exact_json import Json, utf8
from gateway.vault.keys import short_names
from gateway.work.deadline import checkpoint

Record = list[Json]
"""`["value", id, expires, class, text, reach, literal, spelling]`, or
`["memo", id, expires, content]`. Of two with one id, the later counts."""


_GRACE = 1 / 60
_REACHES = tuple(Reach)
_serials = count()


class Memo(Struct, gc=False):
    content: Json
    expires: float


class Session:
    """See `core.interfaces.Session`."""

    def __init__(self, session_id: bytes, key: bytes, lifetime: float, *, named: bool) -> None:
        self.id = session_id
        self.serial = next(_serials)
        self.named = named
        self.lifetime = lifetime
        self.known = KnownValues()
        self.unsaved: list[Record] = []
        self.due: set[str] = set()
        """The ids of records that were used and need renewing. This copy may be behind the store,
        so writing them from here could undo an erasure or a newer write."""
        self.shares_tokens = False
        self.shared_key = key
        """Makes its tokens instead of its own, where the policy has `shared_index`."""
        self._key = key
        self._lock = RLock()
        self._expiry = 0
        self._values: Directory[Value] = Directory()
        self._memos: dict[str, Memo] = {}

    def __len__(self) -> int:
        return len(self._values) + len(self._memos)

    @property
    def grace(self) -> float:
        return self.lifetime * _GRACE

    def expiry(self) -> int:
        """When a record that is written now ends."""
        expiry = int(time.time() + self.lifetime * (1 + 2 * _GRACE)) + 1
        if expiry != self._expiry:  # so that the values of one second share one object
            self._expiry = expiry
        return self._expiry

    def is_due(self, expires: float) -> bool:
        return expires < time.time() + self.lifetime * (1 + _GRACE)

    def hold(self, value: Plaintext, reach: Reach) -> tuple[str, Value]:
        [token_id], [held] = self.hold_all([value], [reach])
        return token_id, held

    def hold_all(
        self, values: Sequence[Plaintext], reaches: Sequence[Reach]
    ) -> tuple[list[str], list[Value]]:
        ids, expires = self._ids_of(values), self.expiry()
        new = [
            Value(v.cls, v.text, reach, v.literal, v.spelling, expires)
            for v, reach in zip(values, reaches, strict=True)
        ]
        with self._lock:  # whoever finds a value held must also find it in the index
            held, spreading, clashes = self._values.add_all(ids, new), [], False
            for token_id, value, fresh, one in zip(ids, values, new, held, strict=True):
                if one is fresh:
                    self.unsaved.append(_value_record(token_id, value, one.reach, expires))
                elif one.cls != value.cls or one.text(TO_STORE) != value.text:
                    clashes = True
                    continue
                elif not self._hold_again(token_id, value, one, fresh):
                    continue
                if one.reach:
                    spreading.append(one)
            if spreading:
                self.known.add(*spreading)
        if clashes:
            raise Refusal("vault_unavailable", "Two values share one token. Use a new session.")
        return ids, held

    def _hold_again(self, token_id: str, value: Plaintext, held: Value, fresh: Value) -> bool:
        """Whether it is now to be found where it was not."""
        # One that is about to expire may be swept before it could be renewed.
        if held.reach >= fresh.reach and held.expires > time.time() + self.grace:
            if self.is_due(held.expires):
                self.due.add(token_id)
            return False
        reach = max(held.reach, fresh.reach)
        self.unsaved.append(_value_record(token_id, value, reach, fresh.expires))
        return _extend(held, fresh)

    def keep(self, value: Value) -> None:
        if self.is_due(value.expires):
            self.hold(value.plaintext(TO_STORE), value.reach)

    def id_of(self, value: Plaintext) -> str:
        return self._ids_of([value])[0]

    def _ids_of(self, values: Sequence[Plaintext]) -> list[str]:
        identities = [
            f"{v.cls}\0{'1' if v.literal else '0'}\0{len(v.text)}\0{v.text}{v.spelling}"
            for v in values
        ]
        key = self.shared_key if self.shares_tokens else self._key
        return short_names(key, map(utf8, identities))

    def value_of(self, token_id: str) -> Value | None:
        value = self._values.get(token_id)
        if value is None or value.expires <= time.time():
            return None
        if self.is_due(value.expires):
            self.due.add(token_id)
        return value

    def class_of(self, token_id: str) -> str | None:
        value = self._values.get(token_id)
        return value.cls if value else None

    def memo_id(self, *subject: str) -> str:
        return blake2b(utf8("\0".join(subject)), key=self._key, digest_size=16).hexdigest()

    def remember(self, memo_id: str, content: Json) -> None:
        """Keep any JSON but null under a `memo_id`. It lives as a value does."""
        if self.recall(memo_id) != content:
            self._write(["memo", memo_id, self.expiry(), content])

    def recall(self, memo_id: str) -> Json:
        memo = self._memos.get(memo_id)
        if memo is None or memo.expires <= time.time():
            return None
        if self.is_due(memo.expires):
            self.due.add(memo_id)
        return memo.content

    def renew(self, record_ids: Iterable[str]) -> None:
        """Those that are still here, as they are now."""
        for record_id in record_ids:
            held = self._values.get(record_id) or self._memos.get(record_id)
            if held and self.is_due(held.expires):
                self._write(_record(record_id, held, self.expiry()))

    def borrow(self, values: Iterable[Value], lender: "Session") -> None:
        """Know those of the values that the lender holds, in all of this session's texts."""
        for value in values:
            checkpoint()
            if lender.class_of(lender.id_of(plain := value.plaintext(TO_STORE))):
                self.hold(plain, Reach.SESSION)

    def ids_of(self, values: Iterable[Value]) -> Iterator[str]:
        for value in values:
            checkpoint()
            yield self.id_of(value.plaintext(TO_STORE))

    def prolong(self, record_ids: Iterable[str], seconds: int) -> None:
        """Have these live as if they were next used so many seconds from now."""
        for record_id in record_ids:
            checkpoint()
            held = self._values.get(record_id) or self._memos.get(record_id)
            if held and time.time() < held.expires < self.expiry() + seconds - self.grace:
                self._write(_record(record_id, held, self.expiry() + seconds))

    def recalls_any(self, memo_ids: Iterable[str]) -> bool:
        return not self._memos.keys().isdisjoint(memo_ids)

    def expired_share(self) -> float:
        """Judged from a sample, since there may be millions."""
        now, step = time.time(), len(self) // 1000 + 1
        held: list[Value | Memo] = [*self._values.values(), *self._memos.values()]
        return sum(item.expires <= now for item in held[::step]) / (len(held[::step]) or 1)

    def emptied(self) -> "Session":
        return Session(self.id, self._key, self.lifetime, named=self.named)

    def records(self, *, with_expired: bool = False) -> Iterator[Record]:
        """The fewest records that give all that is live. Requests may add to it meanwhile."""
        now = 0 if with_expired else time.time()
        for token_id, value in self._values.items():
            if value.expires > now:
                yield _record(token_id, value, value.expires)
        for memo_id in list(self._memos):
            if (memo := self._memos[memo_id]).expires > now:
                yield _record(memo_id, memo, memo.expires)

    def adopt(self, records: Iterable[Record]) -> None:
        """Take from another copy of this session whatever is missing or older here."""
        for record in records:
            held = (
                self._memos.get(record[1]) if record[0] == "memo" else self._values.get(record[1])
            )
            reaches_less = isinstance(held, Value) and held.reach < record[5]
            if held is None or held.expires < record[2] or reaches_less:
                self._write(record)

    def apply(self, *records: Record) -> None:
        ids, new = [], []
        for record in records:
            if record[0] == "memo":
                self._memos[record[1]] = Memo(record[3], record[2])
            else:
                _, token_id, expires, cls, text, reach, literal, spelling = record
                ids.append(token_id)
                new.append(Value(cls, text, _REACHES[reach], literal, spelling, expires))
        if new:
            with self._lock:
                pairs = zip(self._values.add_all(ids, new), new, strict=True)
                spreading = [held for held, fresh in pairs if held is fresh or _extend(held, fresh)]
                self.known.add(*[value for value in spreading if value.reach])

    def _write(self, record: Record) -> None:
        # Queued first: whoever can see the change also sees that there is something to commit.
        self.unsaved.append(record)
        self.apply(record)


def _extend(held: Value, fresh: Value) -> bool:
    """Whether that makes it reach further, or brings it back to life."""
    spreads = fresh.reach > held.reach or held.expires <= time.time()
    held.reach, held.expires = max(held.reach, fresh.reach), max(held.expires, fresh.expires)
    return spreads


def _record(record_id: str, held: Value | Memo, expires: float) -> Record:
    if isinstance(held, Memo):
        return ["memo", record_id, expires, held.content]
    return _value_record(record_id, held.plaintext(TO_STORE), held.reach, expires)


def _value_record(token_id: str, value: Plaintext, reach: Reach, expires: float) -> Record:
    return ["value", token_id, expires, value.cls, value.text, int(reach), value.literal,
            value.spelling]  # fmt: skip
