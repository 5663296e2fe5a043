"""LibreOffice writes files, the gateway protects them, and LibreOffice lays them out again."""

import csv
import io
import re
import shutil
import subprocess

import pptx
import pytest
import xlsxwriter

from gateway.authoring.sandbox import Sandbox
from gateway.engine.files import protected_file
from gateway.engine.rules import Guard
from gateway.policy.load import parse_policy
from tests.support.files import everything_in, pdf_pages, saved
from tests.support.needs import require
from tests.support.values import EMAIL, SECRET

require(shutil.which("soffice"), "needs LibreOffice")

POLICY = f"""
attachments: {{ocr: false}}
classes:
  secret: {{values: [{SECRET}], mode: token}}
  pay: {{fields: [salary], mode: token}}
"""
PLANTED = re.compile(f"{EMAIL}|{SECRET}|91234")
LETTER = f"""<html><head><title>{SECRET}</title></head><body><h1>Offer</h1>
<p>Write to <a href="mailto:{EMAIL}">pat@<b>example</b>.test</a>.</p><!-- {SECRET} -->
<table><tr><td>Role</td><td>Salary</td></tr><tr><td>Clerk</td><td>91234</td></tr></table>
<p style="page-break-before: always">Second page</p></body></html>"""


def workbook():
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        sums, staff = book.add_worksheet("Sums"), book.add_worksheet(SECRET)
        for number, row in enumerate(
            [("Contact", "Salary", "Days"), (EMAIL, 91234, 3), ("-", None, 4)]
        ):
            staff.write_row(number, 0, row)
        staff.write_comment(1, 0, SECRET)
        staff.set_footer(f"&C{EMAIL}")
        staff.add_table(
            "A1:C3", {"columns": [{"header": h} for h in ("Contact", "Salary", "Days")]}
        )
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"categories": [SECRET, 1, 0, 2, 0], "values": [SECRET, 1, 1, 2, 1]})
        staff.insert_chart("A6", chart)
        sums.write_formula(0, 0, f"=SUM('{SECRET}'!C2:C3)", value="")
        sums.write_formula(0, 1, f"=SUMIF('{SECRET}'!A2:A3,\"{EMAIL}\",'{SECRET}'!C2:C3)", value="")
    return out.getvalue()


def deck():
    slides = pptx.Presentation()
    for title in (f"Ask {EMAIL}", "Second slide"):
        slide = slides.slides.add_slide(slides.slide_layouts[0])
        slide.shapes.title.text, slide.notes_slide.notes_text_frame.text = title, SECRET
    return saved(slides)


@pytest.fixture(scope="module")
def convert(tmp_path_factory):
    profile = tmp_path_factory.mktemp("profile")

    def convert(data, suffix, form, *options):
        folder = tmp_path_factory.mktemp("files")
        (source := folder / f"a.{suffix}").write_bytes(data)
        command = ["soffice", f"-env:UserInstallation={profile.as_uri()}", "--headless", *options]
        command += ["--convert-to", form, "--outdir", folder / "out", source]
        subprocess.run(command, check=True, capture_output=True, timeout=200)
        return (folder / "out" / f"a.{form}").read_bytes()

    return convert


def protected(data):
    assert PLANTED.search(everything_in(data))
    data, _ = protected_file(Sandbox(Guard(parse_policy(POLICY))).context, data)
    assert not PLANTED.search(everything_in(data))
    return data


def test_a_letter_keeps_its_pages(convert):
    letter = convert(LETTER.encode(), "html", "docx", "--infilter=HTML (StarWriter)")
    first, second = pdf_pages(convert(protected(letter), "docx", "pdf"))
    assert re.search(
        r"Offer\s+Write to \[\[p:email:\w+\]\]\.\s+Role\s+Salary\s+Clerk\s+\[\[p", first
    )
    assert "Second page" in second
    assert "Clerk" in pdf_pages(protected(convert(letter, "docx", "pdf")))[0]


def test_a_workbooks_formulas_still_work(convert):
    # The first has no results stored in it, so these are worked out from the protected cells.
    for book in (workbook(), convert(workbook(), "xlsx", "xlsx")):
        rows = csv.reader(io.StringIO(convert(protected(book), "xlsx", "csv").decode()))
        assert list(rows) == [["7", "3"]]


def test_slides_keep_their_order(convert):
    first, second = pdf_pages(convert(protected(convert(deck(), "pptx", "pptx")), "pptx", "pdf"))
    assert ("[[p:email:" in first, "Second slide" in second) == (True, True)
