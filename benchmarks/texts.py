"""Tool results of many kinds, at any size and with any number of people's records in them."""

import json
import re
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, cycle, islice
from pathlib import Path
from pydoc_data.topics import topics
from random import Random
from typing import Any
from uuid import UUID

import orjson

from benchmarks import samples
from benchmarks.exchange import ENCODINGS, Encode
from benchmarks.workloads import SHARED

Person = dict[str, str]

_PERSON = ("last_name", "address1", "email", "phone")
_ORDER = ("order", "placed", "item", "quantity", "price", "status")
_STATUSES = ("pending", "shipped", "delivered", "returned")
_FAMILY_NAMES = "Smith White Brown Garcia Lee Young King Green Patel Nguyen Müller O'Brien".split()
_STREETS = "Main Market Park Oak Church High Station Mill River Spring Washington Second".split()


@dataclass(frozen=True)
class Kind:
    filler: Callable[[], list[str]]
    """Pieces that hold none of the people's values."""
    record: Callable[[Person], str]
    join: Callable[[list[str], bool], str] = lambda pieces, _: "".join(pieces)
    """The second argument says whether there are records among the pieces."""
    encode: Encode = orjson.dumps


def person(random: Random) -> Person:
    """Two values in declared fields, and two that are detected."""
    values = samples.name, samples.street, samples.email, samples.phone
    return {field: make(random) for field, make in zip(_PERSON, values, strict=True)}


def customers(random: Random) -> str:
    """What a session knows before it is measured: 200 people, a third with Chinese names."""
    people = [person(random) | {"zip": samples.zip_code(random)} for _ in range(200)]
    for each in people[::3]:
        given = random.choices("伟芳娜敏静丽强磊军洋勇艳杰明文华国安", k=random.randint(1, 2))
        each["last_name"] = random.choice("王李张刘陈杨黄赵周高方任") + "".join(given)
    for each in people[1::3]:
        each["last_name"] = random.choice(_FAMILY_NAMES)
        each["address1"] = f"{random.randint(1, 999)} {random.choice(_STREETS)} Street"
    return json.dumps(people, ensure_ascii=False)


def written(kind: Kind, random: Random, size: int, people: list[Person]) -> str:
    """A stretch of the filler with the records spread through it: `size` bytes on the wire."""
    filler = kind.filler()
    start = random.randrange(len(filler))
    waiting = chain(islice(filler, start, None), cycle(filler))
    records = [kind.record(each) for each in people] or [""]
    weight, record_weight = _weights(kind)
    pieces, owed = [], 0.0
    for record in records:
        owed += size / len(records) - len(record) * record_weight
        while owed > 0:
            pieces.append(next(waiting))
            owed -= len(pieces[-1]) * weight
        pieces += [record] * bool(record)
    return kind.join(pieces, bool(people))


@cache
def _weights(kind: Kind) -> list[float]:
    """Bytes on the wire for each character of the filler, and of a record."""
    return [
        len(kind.encode(kind.join(pieces, False))) / sum(map(len, pieces))
        for pieces in (kind.filler()[:5000], [kind.record(person(Random(0)))] * 100)
    ]


@cache
def _prose() -> list[str]:
    return re.split(r"(?<=\.)", samples.prose(Random(0), 500_000))


@cache
def _manual() -> list[str]:
    return "".join(topics.values()).splitlines(keepends=True)


@cache
def _source() -> list[str]:
    """Of libraries that are installed with the gateway."""
    installed = Path(sysconfig.get_path("purelib"))
    files = sorted(f for name in ("aiohttp", "click") for f in (installed / name).glob("*.py"))
    return [line for file in files for line in file.read_text("utf-8").splitlines(keepends=True)]


def articles() -> list[str]:
    return [file.read_text("utf-8") for file in sorted((SHARED / "background").iterdir())]


@cache
def _chinese() -> list[str]:
    return re.split("(?<=。)", "".join(articles()))


def _orders() -> Iterator[dict[str, Any]]:
    random = Random(0)
    for _ in range(5000):
        day = f"2026-{random.randint(1, 12):02}-{random.randint(1, 28):02}"
        cells = (
            f"W{random.randrange(10**7):07}",
            f"{day}T{random.randrange(24):02}:{random.randrange(60):02}:00Z",
            str(UUID(int=random.getrandbits(128), version=4)),
            random.randint(1, 40),
            random.randrange(100, 200_000) / 100,
            random.choice(_STATUSES),
        )
        yield dict(zip(_ORDER, cells, strict=True))


def _compact(value: object) -> str:
    return orjson.dumps(value).decode()


def _nested(value: object) -> str:
    return _compact({"type": "event", "body": _compact(value)})


def _json(write: Callable[[object], str]) -> Kind:
    filler = cache(lambda: [write(order) for order in _orders()])
    return Kind(filler, write, lambda pieces, _: f"[{','.join(pieces)}]")


def _table(line: Callable[[list[str]], str], ruled: bool) -> Kind:
    """Rows without a person have empty cells there. Without people, no column is declared."""

    def join(rows: list[str], has_people: bool) -> str:
        titles = [*_ORDER, *(_PERSON if has_people else ("note", "code", "shelf", "batch"))]
        return "".join([line(titles), line(["---"] * len(titles)) * ruled, *rows])

    filler = cache(lambda: [line([*map(str, o.values()), *[""] * len(_PERSON)]) for o in _orders()])
    order = [str(cell) for cell in next(_orders()).values()]
    return Kind(filler, lambda each: line([*order, *each.values()]), join)


_IN_ENGLISH = "\nlast_name: {last_name}\naddress1: {address1}\nWrite to {email} or call {phone}.\n"
_IN_CHINESE = "\nlast_name：{last_name}\naddress1：{address1}\n请写信到{email}或致电{phone}。\n"
_IN_CODE = "add(last_name={last_name!r}, address1={address1!r}, email={email!r}, phone={phone!r})\n"
_chinese_kind = partial(Kind, _chinese, _IN_CHINESE.format_map)

ENGLISH = "English prose"
KINDS = {
    ENGLISH: Kind(_prose, _IN_ENGLISH.format_map),
    "Python's manual": Kind(_manual, _IN_ENGLISH.format_map),
    "Chinese": _chinese_kind(),
    "Chinese, escaped": _chinese_kind(encode=ENCODINGS["spaced"]),
    "Source code": Kind(_source, _IN_CODE.format_map),
    "Dense JSON": _json(_compact),
    "JSON in strings": _json(_nested),
    "CSV": _table(lambda cells: ",".join(cells) + "\n", ruled=False),
    "Markdown table": _table(lambda cells: f"| {' | '.join(cells)} |\n", ruled=True),
}
