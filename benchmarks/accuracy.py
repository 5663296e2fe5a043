"""Precision and recall per class on labelled text, beside Presidio's on the same rows.

    python benchmarks/accuracy.py ROWS.jsonl [--ner MODEL] [--presidio PYTHON]

Each row is {"source": ..., "text": ..., "spans": [{"start": ..., "end": ..., "type": ...}]}.
A labelled value is recalled if findings of its class cover every letter and digit of it. A finding
is correct if it overlaps a labelled value of its class.
"""

import argparse
import json
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from gateway.finding.detectors import Detectors
from gateway.finding.ner import Names
from gateway.policy.model import BUILT_IN
from gateway.text.spans import Span

TYPES_BY_CLASS = {
    "card": ("CREDIT_CARD", "credit_card", "bank_card"),
    "email": ("EMAIL_ADDRESS", "email"),
    "iban": ("IBAN_CODE",),
    "ssn": ("US_SSN", "ssn"),
    "ip_address": ("IP_ADDRESS",),
    "cn_id": ("id_number",),
    "phone": ("PHONE_NUMBER", "phone"),
    "person": ("PERSON", "person"),
    "place": ("GPE", "LOCATION", "location"),
}
CLASS_BY_TYPE = {kind: cls for cls, kinds in TYPES_BY_CLASS.items() for kind in kinds}
CLASS_BY_LABEL = {"PERSON": "person", "GPE": "place", "LOC": "place", "FAC": "place"}
NAME_CLASSES = frozenset(CLASS_BY_LABEL.values())
SOURCE_WITHOUT_NAME_LABELS = "argus-redact"

PRESIDIO = """
import json, sys
import tldextract
from presidio_analyzer import AnalyzerEngine

# Its email check would fetch the public suffix list; use the copy that ships with it.
tldextract.extract = tldextract.TLDExtract(suffix_list_urls=())
engine = AnalyzerEngine()
results = [engine.analyze(text, language="en") for text in json.load(sys.stdin)]
print(json.dumps([[(r.start, r.end, r.entity_type) for r in found] for found in results]))
"""


@dataclass
class Score:
    labelled: int = 0
    recalled: int = 0
    reported: int = 0
    correct: int = 0

    def __str__(self) -> str:
        precision = f"{self.correct / self.reported:.1%}" if self.reported else "–"
        return f"{precision} / {self.recalled / self.labelled:.1%}"


def classified(spans: list[tuple[int, int, str]]) -> list[Span]:
    return [Span(a, b, CLASS_BY_TYPE[kind]) for a, b, kind in spans if kind in CLASS_BY_TYPE]


def labels_of(row: dict) -> list[Span]:
    return classified([(span["start"], span["end"], span["type"]) for span in row["spans"]])


def is_covered(label: Span, findings: list[Span], text: str) -> bool:
    covered = {i for start, end, cls in findings if cls == label.cls for i in range(start, end)}
    return all(i in covered or not text[i].isalnum() for i in range(label.start, label.end))


def scores(rows: list[dict], findings_by_row: list[list[Span]]) -> dict[str, Score]:
    by_class: dict[str, Score] = defaultdict(Score)
    for row, findings in zip(rows, findings_by_row, strict=True):
        labels = labels_of(row)
        for label in labels:
            by_class[label.cls].labelled += 1
            by_class[label.cls].recalled += is_covered(label, findings, row["text"])
        for start, end, cls in findings:
            if cls in NAME_CLASSES and SOURCE_WITHOUT_NAME_LABELS in row["source"]:
                continue
            by_class[cls].reported += 1
            by_class[cls].correct += any(a < end and start < b and c == cls for a, b, c in labels)
    return by_class


def presidio_findings(python: str, texts: list[str]) -> list[list[Span]]:
    output = subprocess.check_output([python, "-c", PRESIDIO], input=json.dumps(texts), text=True)
    return [classified(found) for found in json.loads(output.splitlines()[-1])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", type=Path)
    parser.add_argument("--ner", action="append", default=[], metavar="MODEL", help="may repeat")
    parser.add_argument("--presidio", metavar="PYTHON", help="an interpreter that has Presidio")
    options = parser.parse_args()
    with options.rows.open(encoding="utf-8-sig") as lines:
        rows = [json.loads(line) for line in lines if line.strip()]
    texts = [row["text"] for row in rows]

    detected = list(map(Detectors(BUILT_IN).find, texts))
    columns = {"`ner` off": scores(rows, detected)}
    for model in options.ner:
        names = Names(model, CLASS_BY_LABEL)
        both = [found + names.find(text) for found, text in zip(detected, texts, strict=True)]
        columns[f"`{Path(model).name}`"] = scores(rows, both)
    if options.presidio:
        columns["Presidio"] = scores(rows, presidio_findings(options.presidio, texts))

    print("| Class | Values |", " | ".join(columns), "|")
    print("|---" * (len(columns) + 2) + "|")
    for cls in TYPES_BY_CLASS:
        if count := columns["`ner` off"][cls].labelled:
            print(f"| `{cls}` | {count} |", " | ".join(str(c[cls]) for c in columns.values()), "|")


if __name__ == "__main__":
    main()
