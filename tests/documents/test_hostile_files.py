import contextlib
import io
import random
import struct
import zipfile
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reportlab.lib.pdfencrypt import StandardEncryption

from gateway.documents import document
from gateway.documents.document import read
from gateway.documents.model import Unreadable
from gateway.documents.office import markup
from gateway.documents.office.formulas import Formulas
from gateway.documents.passages import Passages, Slot
from gateway.documents.pdf.objects import Objects, strings_in, xml_strings
from tests.support.files import docx, parts_of, pdf, picture, scan, with_parts, xlsx
from tests.support.needs import require
from tests.support.values import SECRET


def zip_bomb(claimed=None):
    with zipfile.ZipFile(
        out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        archive.writestr("[Content_Types].xml", "<a/>")
        with archive.open("a.xml", "w") as part:
            for _ in range(257):
                part.write(bytes(1 << 20))
        if claimed:
            archive.getinfo("a.xml").file_size = claimed
    return out.getvalue()


def nested(depth):
    return with_parts(
        b"", {"[Content_Types].xml": "<a/>", "a.docx": nested(depth - 1) if depth else "a"}
    )


def with_entity(declaration):
    return with_parts(docx(), {"word/a.xml": f"<!DOCTYPE a [{declaration}]><a>&e9;</a>"})


def repeated_string():
    return xlsx([["x" * 30_000]] * 2000)


def huge_png():
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    return picture()[:12] + header + struct.pack(">I", zlib.crc32(header)) + picture()[33:]


LAUGHS = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
CAUSES = {
    "zip bomb": (zip_bomb, "unpacks to more than 256 MB"),
    "lying zip bomb": (lambda: zip_bomb(claimed=100), "damaged"),
    "nesting": (lambda: nested(6), "more than 3 deep"),
    "one string many times": (repeated_string, "million characters"),
    "laughs": (lambda: with_entity(LAUGHS), "entities|damaged"),
    "external entity": (lambda: with_entity('<!ENTITY e9 SYSTEM "absent.txt">'), "entities"),
    "cut short": (lambda: docx(SECRET)[:-200], "damaged"),
    "bad xml": (lambda: with_parts(docx(), {"word/a.xml": f"<{SECRET}"}), "damaged"),
    "archive": (lambda: with_parts(b"", {"a.txt": SECRET}), "archive"),
    "locked office": (lambda: b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "locked"),
    "old office": (lambda: b"\xd0\xcf\x11\xe0\0", "old Office"),
    "locked pdf": (lambda: pdf(encrypt=StandardEncryption("word")), "locked"),
    "bad pdf": (lambda: b"%PDF-1.4 " + SECRET.encode(), "damaged"),
    "long pdf": (lambda: pdf(*[""] * 2001), "2,000 pages"),
    "pixels in a pdf": (
        lambda: scan(picture()).replace(b"/Width 480", b"/Width 99999").replace(b"/Height 68", b"/Height 9999"),
        "pixels",
    ),
}  # fmt: skip


@pytest.mark.parametrize(("make", "cause"), CAUSES.values(), ids=CAUSES)
def test_the_cause_is_named_and_nothing_is_quoted(make, cause):
    [unread] = read(make(), ocr=False).unread
    assert any(each in unread.reason for each in cause.split("|"))
    assert (unread.kind, SECRET in unread.reason) == ("document", False)


def test_a_pixel_bomb_is_not_unpacked():
    require(document.has_ocr(), "needs the ocr extra")
    assert read(huge_png()).unread == [("media", "it has more than 50,000,000 pixels", False)]


def test_a_slow_file_is_given_up(monkeypatch):
    monkeypatch.setattr(document, "PARSER_SECONDS", 0.01)
    assert "takes more than 0.01 seconds" in read(pdf(*["word " * 20] * 1500)).unread[0].reason


def test_a_file_that_needs_too_much_memory_is_given_up(monkeypatch):
    monkeypatch.setattr(document, "_PARSER_MEMORY", 150 << 20)
    data = with_parts(docx(), {"word/a.xml": "<a>" + "<b/>" * 4_000_000 + "</a>"})
    assert "memory" in read(data).unread[0].reason


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 6)):
        at = chance.randrange(len(data))
        source = chance.randrange(len(data))
        data[at : at + chance.randint(0, 9)] = data[source : source + chance.randint(0, 30)]
    return bytes(data)


def test_a_mutated_file_is_rebuilt_without_the_value_or_refused():
    chance = random.Random(7)
    book, text = xlsx([["a", "b"], [SECRET, 5], ["=A2&1", 6]]), pdf(SECRET, pageCompression=0)
    name = "xl/worksheets/sheet1.xml"
    for _ in range(40):
        for data in (
            with_parts(book, {name: mutated(parts_of(book)[name], chance)}),
            mutated(text, chance),
        ):
            file = read(data, ocr=False)
            edits = [[(0, len(text), "x")] if SECRET in text else [] for text in file.texts]
            if any(edits):
                with contextlib.suppress(Unreadable):
                    assert SECRET not in "".join(read(file.rebuild(edits).data).texts)


PDF_BITS = [
    b"(",
    b")",
    b"\\",
    b"<",
    b">",
    b">>",
    b"<<",
    b"%",
    b"\n",
    b"/A#",
    b"4",
    b"f",
    b" 0 obj",
    b"\xfe\xff",
]
PDF_BITS += [
    b">>stream\n",
    b"endstream",
    b"/Length 4/",
    b"/ObjStm",
    b"/FlateDecode",
    b"/ASCII85Decode",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PDF_BITS)).map(b"".join))
def test_any_bytes_can_be_searched_for_strings(data):
    found = [*Objects(data).strings(), *xml_strings(data.decode("latin-1"))]
    assert all(isinstance(string, str) for string in found)


@given(st.text())
def test_a_pdf_string_is_read_however_it_is_spelled(text):
    data = ("\ufeff" + text).encode("utf-16-be")
    octal = b"".join(b"\\%03o" % byte for byte in data)
    assert list(strings_in(b"/K (%s) <%s>" % (octal, data.hex().encode()))) == [(b"K", text)] * 2


@given(st.text("\"'[]!#:(A1 $,", max_size=20))
def test_a_formula_without_values_stays_as_it_is(text):
    strings = markup.Strings()
    formulas, root = Formulas(strings), markup.parse(b'<a><f/><f>"x"</f></a>')
    root[0].text = text
    formulas.add(root[0])
    formulas.add(root[1])
    strings.apply([[(0, 1, "y")] if each == "x" else [] for each in strings.texts])
    formulas.write_back()
    assert [each.text for each in root] == [text, '"y"']


@given(
    st.text('ab"\t\n,:', max_size=8),
    st.text('ab"\t\n,:', max_size=8),
    st.lists(st.integers(0, 30), max_size=4),
)
def test_an_edit_finds_its_way_back_however_a_cell_is_cut(before, after, cuts):
    text = before + SECRET + after
    ends = [0, *sorted(cuts), len(text) + 30]
    slots = [Slot(text[start:end]) for start, end in zip(ends, ends[1:], strict=False)]  # noqa: RUF007
    passages = Passages()
    passages.add_table([{0: [Slot("key:")], 3: slots}])
    passages.apply(
        [
            [(at, at + len(SECRET), "X")] if (at := each.find(SECRET)) >= 0 else []
            for each in passages.texts
        ]
    )
    assert "".join(slot.edited() for slot in slots) == f"{before}X{after}"
