"""Seeded fuzzing of forms and lines, and what waits on disk."""

import random
import tempfile
from contextlib import ExitStack

import pytest

from gateway.engine import forms, spool
from gateway.engine.batch import lines_in
from gateway.errors import Refusal
from tests.files.test_batches import line
from tests.support.storage import as_lines, received
from tests.support.values import POLICY, SECRET

TYPE = "multipart/form-data; boundary=edge"
BITS = [
    b"\r\n",
    b"\n",
    b"\r",
    b"--",
    b"--edg",
    b"\r\n--edgy",
    b'"',
    b"a",
    b"\xff",
    b"\0",
    b" ",
    b";",
]


def form(*parts):
    head = b'--edge\r\nContent-Disposition: form-data; name="%b"%b\r\n\r\n%b\r\n'
    named = ((n, b'; filename="a.txt"' if n == b"file" else b"", content) for n, content in parts)
    return b"".join(head % each for each in named) + b"--edge--\r\n"


def cut(data, dice):
    ends = sorted({len(data), *(dice.randrange(len(data)) + 1 for _ in range(6))})
    return [data[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def read(pieces, content_type=TYPE):
    with ExitStack() as spools:
        reader = forms.FormReader(content_type, spools)
        for piece in pieces:
            reader.feed(piece)
        return forms.as_members(reader.parts())


def test_a_form_reads_the_same_however_it_is_cut_and_once_written_again():
    dice = random.Random(1)
    for _ in range(500):
        content = b"".join(dice.choices(BITS, k=dice.randrange(12)))
        got = read(cut(form((b"purpose", b"x"), (b"file", content)), dice))
        assert forms.content_of(got.value["file"]) == content
        assert read([got.write(got.value)], got.content_type).value == got.value


def damaged(data, dice):
    for _ in range(dice.randrange(1, 4)):
        at = dice.randrange(len(data))
        data = data[:at] + dice.choice([b"", *BITS]) + data[at + dice.randrange(3) :]
    return data


def test_a_damaged_form_is_read_or_refused():
    dice, refused = random.Random(2), 0
    for _ in range(3000):
        try:
            got = read(cut(damaged(form((b"purpose", b"x"), (b"file", b"abc")), dice), dice))
            got.write(got.value)
        except Refusal:
            refused += 1
    assert 300 < refused < 2900


async def test_no_damage_lets_a_value_through(start, provider, caplog):
    gateway, dice, provider.answer = await start(POLICY), random.Random(3), {"id": "file-1"}
    whole = form(
        (b"purpose", b"batch"), (b"file", as_lines([line("@", "@ and @")] * 2)), (b"x", b"@")
    )
    statuses = set()
    for _ in range(250):
        body = damaged(whole, dice).replace(b"@", b" %b " % SECRET.encode())
        got = await gateway.post(body, "/v1/files", headers={"content-type": TYPE})
        statuses.add(got.status)
        assert SECRET.encode() not in got.body
    assert statuses == {200, 400} and SECRET not in received(provider) + caplog.text


@pytest.mark.parametrize(
    "body",
    [
        form((b"file", b"a")).replace(
            b"\r\n\r\n", b"\r\nContent-Transfer-Encoding: base64\r\n\r\n"
        ),
        form((b"purpose", b"vision"), (b"purpose", b"batch"), (b"file", b"a")),
        form((b"file", b"a"))[:-9],
    ],
)
async def test_a_form_that_readers_may_differ_on_is_refused(start, provider, body):
    got = await (await start()).post(body, "/v1/files", headers={"content-type": TYPE})
    assert got.status == 400 and not provider.seen
    observing = await start("enforce: false")
    await observing.post(body, "/v1/files", headers={"content-type": TYPE})
    assert provider.last.raw == body


def test_lines_keep_their_numbers_however_they_are_cut():
    dice = random.Random(4)
    for _ in range(500):
        data = b"".join(dice.choices(BITS, k=20))
        wanted = [(n, each.strip()) for n, each in enumerate(data.split(b"\n"), 1) if each.strip()]
        assert [each for some in lines_in(cut(data, dice), 999) for each in some] == wanted


def test_a_spool_is_not_in_the_clear(tmp_path, monkeypatch):
    def visible(_):
        return tempfile.NamedTemporaryFile(dir=tmp_path, buffering=0)

    monkeypatch.setattr(spool, "SpooledTemporaryFile", visible)
    with spool.Spool() as waiting:
        waiting.write(data := SECRET.encode() * 40_000)
        (on_disk,) = (path.read_bytes() for path in tmp_path.iterdir())
        assert len(on_disk) == len(data) and SECRET.encode() not in on_disk
        assert b"".join(waiting) == data == b"".join(waiting)
