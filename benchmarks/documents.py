"""What protecting a document costs, and how much of a protected screenshot can still be read.

python -m benchmarks.documents                  CPU time, of the gateway and its parsers together
python -m benchmarks.documents --pictures 24    also what Tesseract reads of that many screenshots
"""

import argparse
import io
import random
import time
from collections.abc import Callable

import psutil
import xlsxwriter
from reportlab.pdfgen.canvas import Canvas

from benchmarks import screenshots
from gateway.authoring.sandbox import Sandbox
from gateway.documents.document import has_ocr
from gateway.engine.files import protected_file
from gateway.engine.rules import Guard
from gateway.policy.load import parse_policy

_WORDS = "the supplier shall deliver each order within thirty days of a written notice".split()
_FIRST_UNTUNED_SEED = 1000


def long_pdf(seed: int, pages: int = 100) -> bytes:
    """45 lines and two addresses a page."""
    chance, canvas = random.Random(seed), Canvas(out := io.BytesIO())
    for page in range(pages):
        lines = [" ".join(chance.choices(_WORDS, k=13)) for _ in range(43)]
        lines += [f"Write to clerk{page}.{n}@northwind.io about this." for n in range(2)]
        text = canvas.beginText(50, 790)
        text.textLines("\n".join(lines))
        canvas.drawText(text)
        canvas.showPage()
    canvas.save()
    return out.getvalue()


def long_sheet(seed: int, rows: int = 10_000) -> bytes:
    """Six columns: two with a different value in each row, and one with a formula."""
    chance = random.Random(seed)
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Order", "Member code", "Contact", "Status", "Net", "Gross"])
        for row in range(1, rows + 1):
            code, status = f"MC-{chance.randrange(10**8):08}", chance.choice(["open", "paid"])
            cells = [row, code, f"buyer{row}@northwind.io", status, chance.randrange(9999) / 100]
            sheet.write_row(row, 0, [*cells, f"=E{row + 1}*1.2"])
    return out.getvalue()


def full_hd(seed: int) -> bytes:
    """33 lines, about 1,800 characters."""
    return screenshots.screenshot(4 * seed + 2, (1920, 1080), filler=20).data


def _cpu_seconds() -> float:
    children = (child.cpu_times() for child in psutil.Process().children())
    return time.process_time() + sum(times.user + times.system for times in children)


def _measure(guard: Guard, name: str, make: Callable[[int], bytes], runs: int) -> None:
    seconds = []
    for seed in range(runs + 1):
        data, context = make(seed), Sandbox(guard).context
        before = _cpu_seconds()
        protected_file(context, data)
        seconds.append(_cpu_seconds() - before)
    first, later = seconds[0], sorted(seconds[1:])
    values = context.tally.stopped.total()
    print(f"| {name} | {values:,} | {later[len(later) // 2]:.2f} s | {first:.2f} s |", flush=True)


def legibility(guard: Guard, seeds: range) -> tuple[int, int, int]:
    """The values that were planted, those legible before, and those legible after."""
    planted = before = after = 0
    for shot in map(screenshots.screenshot, seeds):
        protected, _ = protected_file(Sandbox(guard).context, shot.data)
        planted += len(shot.values)
        before += len(screenshots.legible(shot, shot.data))
        after += len(screenshots.legible(shot, protected))
    return planted, before, after


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--pictures", type=int, default=0)
    options = parser.parse_args()
    guard = Guard(parse_policy(screenshots.POLICY))
    if options.runs:
        print("| File | Replacements | CPU, median | CPU, first run |\n|---|---|---|---|")
        _measure(guard, "PDF, 100 pages", long_pdf, options.runs)
        _measure(guard, "XLSX, 10,000 rows", long_sheet, options.runs)
        if has_ocr():
            _measure(guard, "Screenshot, 1920 x 1080", full_hd, options.runs)
    if options.pictures:
        seeds = range(_FIRST_UNTUNED_SEED, _FIRST_UNTUNED_SEED + options.pictures)
        planted, before, after = legibility(guard, seeds)
        print(f"Of {planted} values, Tesseract reads {before} before protection and {after} after.")


if __name__ == "__main__":
    main()
