import base64
import datetime
import io

import docx as python_docx
import openpyxl
import pptx
import pytest
import xlsxwriter
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from gateway.documents.document import read
from gateway.documents.office import package, parts
from tests.support.files import (
    STAND_IN,
    WORD,
    docx,
    everything_in,
    parts_of,
    pdf,
    picture,
    replacing,
    saved,
    with_parts,
    xlsx,
)
from tests.support.values import EMAIL, SECRET

NAME = "Maria Gonzalez"
SHEET = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'


def run(text, tag="t"):
    return f"<w:r><w:{tag}>{text}</w:{tag}></w:r>"


def paragraph(*runs):
    return f"<w:p>{''.join(runs)}</w:p>"


def without(data, *values):
    rebuilt = replacing(data, *values).data
    assert not [value for value in values if value in everything_in(rebuilt)]
    assert not read(rebuilt).unread
    return rebuilt


BODIES = {
    "runs": paragraph(run("Zq7-va"), "<w:proofErr/>", run("ult-93"), run("KfLm")),
    "hyphen": paragraph(run("Zq7"), "<w:r><w:noBreakHyphen/></w:r>", run("vault-93KfLm")),
    "deleted": paragraph(
        f"<w:del>{run('Zq7-vault', 'delText')}{run('-93KfLm', 'delText')}</w:del>"
    ),
    "corrected": paragraph(
        run("Zq7-vault-"), f"<w:del>{run('93KfLm', 'delText')}</w:del><w:ins>{run('1')}</w:ins>"
    ),
    "typed into": paragraph(run("Zq7-"), f"<w:del>{run('x', 'delText')}</w:del>", run(SECRET[4:])),
    "reviser": paragraph(f'<w:ins w:id="1" w:author="{SECRET}">{run("a")}</w:ins>'),
    "field": paragraph(run("HYPERLINK Zq7-va", "instrText"), run("ult-93KfLm", "instrText")),
    "bookmark": paragraph(f'<w:bookmarkStart w:id="1" w:name="{SECRET}"/>'),
    "text box": paragraph(f"<w:r><w:txbxContent>{paragraph(run(SECRET))}</w:txbxContent></w:r>"),
    "cell": f"<w:tbl><w:tr><w:tc>{paragraph(run('a &quot;b&quot; Zq7'), run(SECRET[3:]))}</w:tc></w:tr></w:tbl>",
    "control": f'<w:sdt><w:sdtPr><w:tag w:val="{SECRET}"/></w:sdtPr></w:sdt>',
    "xml comment": f"<!-- {SECRET} -->",
    "stray text": f"<w:p/>{SECRET}",
    "unknown element": f'<x:y xmlns:x="urn:x" z="{SECRET}">{SECRET}</x:y>',
    "unknown attribute": f'<w:p w:novel="see {SECRET}"/>',
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_a_value_anywhere_in_a_word_body_is_replaced(body):
    rebuilt = without(docx("Dear reader", body), SECRET, "93KfLm")
    assert STAND_IN in everything_in(rebuilt)
    assert python_docx.Document(io.BytesIO(rebuilt)).paragraphs[0].text == "Dear reader"


def test_markup_that_recurs_is_read_as_it_was_the_first_time(monkeypatch):
    breaks = paragraph("<w:r><w:t/><w:tab/><w:t>a</w:t><w:br/><w:fldChar/><w:t> </w:t></w:r>")
    data = docx("Dear reader", "".join([*BODIES.values(), breaks] * 2))
    texts = package.read(data).texts
    assert without(data, SECRET)
    monkeypatch.setattr(parts, "_MOST_REMEMBERED", 0)
    assert texts == package.read(data).texts


def test_headers_comments_links_and_metadata_count():
    document = python_docx.Document()
    line = document.add_paragraph("Ask ")
    line.add_run(NAME).bold = True
    line.add_run(" today")
    document.sections[0].header.paragraphs[0].text = document.core_properties.title = NAME
    document.sections[0].footer.paragraphs[0].text = document.core_properties.author = NAME
    document.add_comment(line.runs[0], f"is {EMAIL} right?", author=NAME)
    link = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/hyperlink"
    document.part.relate_to(f"mailto:{EMAIL}", link, is_external=True)
    more = {
        "customXml/item9.xml": f"<customer><email>{EMAIL}</email></customer>".encode("utf-16"),
        "word/footnotes.xml": f"<w:footnotes {WORD}>{paragraph(run(NAME))}</w:footnotes>",
        "word/printerSettings/printerSettings1.bin": f"\1\0{NAME}'s printer".encode("utf-16-le"),
        "extra/notes.txt": NAME,
    }
    rebuilt = without(with_parts(saved(document), more), NAME, EMAIL)
    runs = python_docx.Document(io.BytesIO(rebuilt)).paragraphs[0].runs
    assert [(each.text, each.bold) for each in runs if each.text] == [
        ("Ask ", None),
        (STAND_IN, True),
        (" today", None),
    ]
    assert b"mailto:%5B%5Bp:x:" in parts_of(rebuilt)["word/_rels/document.xml.rels"]


def test_rebuilding_gives_the_same_bytes_each_time():
    assert replacing(docx(SECRET), SECRET).data == replacing(docx(SECRET), SECRET).data


@pytest.mark.parametrize(
    "changes",
    [{f"word/{SECRET}.xml": "<a/>"}, {"word/document.xml": ("<w:p>", f'<w:p w:novel="{SECRET}">')}],
    ids=["a part's name", "a setting"],
)
def test_a_value_that_cannot_be_replaced_stops_the_file(changes):
    with pytest.raises(Exception, match="sensitive value") as refusal:
        replacing(with_parts(docx(SECRET), changes), SECRET)
    assert SECRET not in str(refusal.value)


def test_files_inside_are_protected_in_their_turn():
    drawing = f'<svg xmlns="http://www.w3.org/2000/svg"><text>{SECRET}</text></svg>'
    inside = {"e/a.xlsx": xlsx([[SECRET]]), "e/b.pdf": pdf(SECRET), "e/c.svg": drawing}
    rebuilt = parts_of(without(with_parts(docx(), inside), SECRET))
    assert all(STAND_IN in everything_in(rebuilt[name]) for name in inside)


@pytest.mark.parametrize(
    ("name", "part", "kind"),
    [
        ("word/media/image1.png", picture(), "media"),
        ("word/media/image1.emf", b"\1\0\0\0" + bytes(36) + b" EMF", "media"),
        ("word/vbaProject.bin", b"\xd0\xcf\x11\xe0\0", "document"),
        ("word/chunk.mht", "MIME-Version: 1.0\nContent-Transfer-Encoding: base64\n", "document"),
        ("word/a.svg", f'<svg href="data:image/png;base64,{base64.b64encode(picture()).decode()}"/>', "media"),
    ],
    ids=range(5),
)  # fmt: skip
def test_a_part_that_cannot_be_read_leaves_the_file_unread(name, part, kind):
    [unread] = read(with_parts(docx(), {name: part}), ocr=False).unread
    assert (unread.kind, unread.is_spare) == (kind, False)


def test_a_thumbnail_is_spare_and_goes_with_any_change():
    data = with_parts(docx(SECRET), {"docProps/thumbnail.jpeg": picture(form="JPEG")})
    assert [unread.is_spare for unread in read(data, ocr=False).unread] == [True]
    assert "thumbnail" not in everything_in(without(data, SECRET))


def test_bytes_that_belong_to_no_part_are_residue():
    assert not read(docx()).has_residue
    document = read(docx() + SECRET.encode())
    assert document.has_residue
    assert SECRET not in everything_in(document.rebuild([[] for _ in document.texts]).data)


def test_a_sheet_is_shown_as_its_reader_sees_it():
    rows = [
        ["Staff"],
        [],
        ["born", "ssn", "phone", "pay", "note"],
        [datetime.date(1984, 3, 9), 78051120, 4155550134, 0.1 + 0.2, 'a "b", c'],
    ]
    data = xlsx(rows, {0: "d mmm yy", 1: "000-00-0000", 2: "[<=9999999]###-####;(###) ###-####"})
    table = next(text for text in read(data).texts if "born" in text)
    assert table.splitlines()[2:] == [
        "born\tssn\tphone\tpay\tnote",
        '1984-03-09\t078-05-1120\t(415) 555-0134\t0.3\t"a ""b"", c"',
    ]
    sheet = openpyxl.load_workbook(io.BytesIO(without(data, "1984-03-09", "078-05-1120"))).active
    assert [cell.value for cell in sheet[4]][:3] == [STAND_IN, STAND_IN, 4155550134]


def test_formulas_follow_the_names_and_values_that_were_replaced():
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        total, hers = book.add_worksheet("Total"), book.add_worksheet(NAME)
        hers.write_column(0, 0, [EMAIL, 3, 4])
        hers.write_comment(0, 0, f"from {EMAIL}", {"author": NAME})
        hers.set_header(f"&L{EMAIL}&R&P")
        hers.data_validation(5, 0, 5, 0, {"validate": "list", "source": [EMAIL, "other"]})
        book.define_name("Hers", f"='{NAME}'!$A$2")
        total.write_formula(0, 0, f"=SUM('{NAME}'!A2:A3)", value=7)
        total.write_formula(1, 0, f"=COUNTIF('{NAME}'!A:A,\"{EMAIL}\")", value=1)
        total.write_formula(2, 0, f"='{NAME}'!A1", value=EMAIL)
        total.write_formula(3, 0, '="pat@"&"example.test"', value=EMAIL)
    book = openpyxl.load_workbook(io.BytesIO(without(out.getvalue(), NAME, EMAIL)))
    assert book.sheetnames == ["Total", "abcdefgh2345"]
    assert [row[0].value for row in book["Total"]] == [
        "=SUM('abcdefgh2345'!A2:A3)",
        f"=COUNTIF('abcdefgh2345'!A:A,\"{STAND_IN}\")",
        "='abcdefgh2345'!A1",
        STAND_IN,
    ]
    assert book.defined_names["Hers"].value == "'abcdefgh2345'!$A$2"
    assert book.worksheets[1].oddHeader.left.text == STAND_IN


def test_a_string_that_no_cell_shows_is_still_replaced():
    unused = {"xl/sharedStrings.xml": ("</sst>", f"<si><t>{SECRET}</t></si></sst>")}
    without(with_parts(xlsx([["a"]]), unused), SECRET)


def test_a_pivot_cache_is_read_under_its_headings():
    fields = (
        f'<cacheField name="who"><sharedItems><s v="{NAME}"/></sharedItems></cacheField>'
        '<cacheField name="pay"><sharedItems containsNumber="1" maxValue="91234"/></cacheField>'
    )
    links = '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"><Relationship Target="r.xml"/></Relationships>'
    cache = {
        "xl/p/d.xml": f"<pivotCacheDefinition {SHEET}><cacheFields>{fields}</cacheFields></pivotCacheDefinition>",
        "xl/p/r.xml": f'<pivotCacheRecords {SHEET}><r><x v="0"/><n v="91234"/></r></pivotCacheRecords>',
        "xl/p/_rels/d.xml.rels": links,
    }
    data = with_parts(xlsx([["a"]]), cache)
    assert "who\tpay\n\t91234\n" in read(data).texts
    without(data, NAME, "91234")


def test_slides_notes_tables_and_charts_count():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    for piece in ("Maria Gon", "zalez"):
        slide.shapes.title.text_frame.paragraphs[0].add_run().text = piece
    slide.notes_slide.notes_text_frame.text = EMAIL
    slide.shapes.add_table(1, 1, 0, 0, 99, 99).table.cell(0, 0).text = EMAIL
    chart = CategoryChartData()
    chart.categories = [NAME, "Others"]
    chart.add_series("Pay", (91234, 5))
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 99, 99, chart)
    rebuilt = without(saved(deck), NAME, EMAIL, "91234")
    shapes = pptx.Presentation(io.BytesIO(rebuilt)).slides[0].shapes
    plot = shapes[-1].chart.plots[0]
    assert (shapes.title.text, list(plot.categories)) == (STAND_IN, [STAND_IN, "Others"])
    assert plot.series[0].values == (None, 5)


def test_a_common_word_as_a_value_leaves_the_files_structure_alone():
    data = xlsx([["app"], ["General"], ["false"]], {0: "General"})
    rebuilt = replacing(data, "app", "General", "false").data
    assert parts_of(rebuilt).keys() == parts_of(data).keys()
    assert STAND_IN.encode() not in parts_of(rebuilt)["docProps/app.xml"]


def test_a_forms_labels_are_read_with_the_cells_beside_them():
    texts = read(xlsx([["Name:", "Li", "Password", "hunter2!x9"], ["Salary", "2024"]])).texts
    assert {"Name: Li", "Password: hunter2!x9"} <= set(texts)
    assert "Salary: 2024" not in texts
