"""Bodies that are made to cost as much as they can, for `benchmarks.bounded` and the tests."""

import base64
import zlib
from collections.abc import Callable
from random import Random

import orjson

SMALL = 124_000
"""Leaves a body under 128 KiB."""

POLICY = "classes: {customer: {fields: [name, street], mode: token}}"


def _tool(text: str) -> dict[str, object]:
    return {"role": "tool", "tool_call_id": "call_1", "content": text}


def _declaring(values: list[str]) -> dict[str, object]:
    return _tool(orjson.dumps({"street": values}).decode())


def _filled(make: Callable[[], str], between: str) -> list[str]:
    texts: list[str] = []
    size = 0
    while size < SMALL:
        texts.append(make())
        size += len(texts[-1]) + len(between)
    return texts


def _word(random: Random) -> str:
    pairs = (random.choice("bdfklmnprstv") + random.choice("aeiou") for _ in range(9))
    return "".join(pairs)[: random.randint(4, 12)].title()


def empty_messages(_: Random) -> list[object]:
    return [{}] * 400_000


def letter_cases(random: Random) -> list[object]:
    def spelling() -> str:
        return "".join(random.choice((c, c.upper())) for c in "alexandra@example.com")

    return [_tool(" ".join(_filled(spelling, " ")))]


def separators(random: Random) -> list[object]:
    def spelling() -> str:
        return "".join(d + random.choice(["", *"- ./"]) for d in "415555013") + "2"

    return [_declaring(_filled(spelling, '\\",\\"'))]


def common_word(random: Random) -> list[object]:
    values = [
        f"{'no ' * (n % 9)}{n} Street {'ab ' * (n % 7)}{_word(random)[:5]}" for n in range(800)
    ]
    return [_declaring(values), _tool("street " * 13_000)]


def bare_headings(random: Random) -> list[object]:
    return [_tool("name\n" * (SMALL // 6 - random.randrange(100)))]


def addresses(random: Random) -> list[object]:
    def address() -> str:
        return f"{random.randint(1, 9999)} {_word(random)} {random.choice(['Street', 'Road'])}"

    return [_declaring(_filled(address, '\\",\\"'))]


def endless_drawings(random: Random) -> list[object]:
    return line_drawings(random, lines=100_000)


def line_drawings(random: Random, lines: int = 5000) -> list[object]:
    """A PDF of 50 pages, which share one long drawing."""
    drawing = zlib.compress(b"10 10 m 500 %d l S\n" % random.randrange(100, 700) * lines, 9)
    pages = b" ".join(b"%d 0 R" % number for number in range(5, 55))
    page = (
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 3 0 R"
        b"/Resources<</Font<</F1 4 0 R>>>>>>"
    )
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Count 50/Kids[%b]>>" % pages,
        b"<</Filter/FlateDecode/Length %d>>\nstream\n%b\nendstream" % (len(drawing), drawing),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
        *[page] * 50,
    ]
    pdf, table = b"%PDF-1.4\n", b"xref\n0 55\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(pdf)
        pdf += b"%d 0 obj\n%b\nendobj\n" % (number, content)
    pdf += table + b"trailer\n<</Size 55/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % len(pdf)
    data = "data:application/pdf;base64," + base64.b64encode(pdf).decode()
    part = {"type": "file", "file": {"filename": "plan.pdf", "file_data": data}}
    return [{"role": "user", "content": [part]}]


def binary_base64(random: Random) -> list[object]:
    noise = base64.b64encode(random.randbytes(7_500_000)).decode()
    return [_declaring(["786 Elm Street"]), _tool(noise)]


MESSAGES = {
    make.__name__: make
    for make in (
        empty_messages,
        letter_cases,
        separators,
        common_word,
        bare_headings,
        addresses,
        line_drawings,
        endless_drawings,
        binary_base64,
    )
}


def body_of(name: str, seed: int = 0) -> bytes:
    return orjson.dumps({"model": "any", "messages": MESSAGES[name](Random(seed))})
