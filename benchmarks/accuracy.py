"""Precision and recall per class on labelled text, beside Presidio's on the same rows.

    python -m benchmarks.accuracy ROWS.jsonl [--source NAME] [--ner MODEL] [--presidio PYTHON]

Each row is {"source": ..., "text": ..., "spans": [{"start": ..., "end": ..., "type": ...}]}, and
is protected in a session of its own. A labelled value is recalled if findings of its class cover
every letter and digit of it. A finding is correct if it overlaps a labelled value of its class.
"""

import argparse
import json
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from benchmarks.halves import HALVES, rows_of
from gateway.authoring.sandbox import Sandbox
from gateway.core.stand_ins import TOKEN
from gateway.engine.rules import Guard
from gateway.policy.load import parse_policy
from gateway.text.offsets import Span

TYPES_BY_CLASS = {
    "card": ("CREDIT_CARD", "credit_card", "bank_card"),
    "email": ("EMAIL_ADDRESS", "email"),
    "iban": ("IBAN_CODE",),
    "ssn": ("US_SSN", "ssn"),
    "ip_address": ("IP_ADDRESS",),
    "cn_id": ("id_number",),
    "phone": ("PHONE_NUMBER", "phone"),
    "person": ("PERSON", "person"),
    "address": ("STREET_ADDRESS", "ZIP_CODE", "address"),
    "place": ("GPE", "LOCATION", "location"),
}
CLASS_BY_TYPE = {kind: cls for cls, kinds in TYPES_BY_CLASS.items() for kind in kinds}
NAME_CLASSES = ("person", "place")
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


def replaced_in(text: str, shown: str) -> list[Span]:
    """Where the tokens of `shown` stand in `text`. Those with only a space between are one."""
    tokens = list(TOKEN.finditer(shown))
    ends = [0, *(token.end() for token in tokens)]
    starts = [*(token.start() for token in tokens), len(shown)]
    between = [re.escape(shown[end:start]) for end, start in zip(ends, starts, strict=True)]
    lined_up = re.fullmatch("(?s)" + "(.+?)".join(between), text)
    assert lined_up, "only tokens may differ"
    spans: list[Span] = []
    for number, token in enumerate(tokens, start=1):
        span = Span(*lined_up.span(number), token[0].split(":")[1])
        if spans and spans[-1].cls == span.cls and text[spans[-1].end : span.start] in (" ", ". "):
            span = span._replace(start=spans.pop().start)
        spans.append(span)
    return spans


def findings(texts: list[str], policy: str = "") -> list[list[Span]]:
    guard = Guard(parse_policy(policy))
    return [replaced_in(text, Sandbox(guard).text(text)) for text in texts]


def presidio_findings(python: str, texts: list[str]) -> list[list[Span]]:
    output = subprocess.check_output([python, "-c", PRESIDIO], input=json.dumps(texts), text=True)
    return [classified(found) for found in json.loads(output.splitlines()[-1])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", type=Path)
    parser.add_argument("--ner", action="append", default=[], metavar="MODEL", help="may repeat")
    parser.add_argument("--presidio", metavar="PYTHON", help="an interpreter that has Presidio")
    parser.add_argument("--half", choices=(*HALVES, "all"), default=HALVES[0])
    parser.add_argument("--source", default="", help="only rows whose source has this in it")
    options = parser.parse_args()
    rows = [row for row in rows_of(options.rows, options.half) if options.source in row["source"]]
    texts = [row["text"] for row in rows]

    columns = {"No model": scores(rows, findings(texts))}
    for model in options.ner:
        policy = json.dumps({"ner": {"model": model}})
        columns[f"`{Path(model).name}`"] = scores(rows, findings(texts, policy))
    if options.presidio:
        columns["Presidio"] = scores(rows, presidio_findings(options.presidio, texts))

    print("| Class | Values |", " | ".join(columns), "|")
    print("|---" * (len(columns) + 2) + "|")
    for cls in TYPES_BY_CLASS:
        if count := columns["No model"][cls].labelled:
            print(f"| `{cls}` | {count} |", " | ".join(str(c[cls]) for c in columns.values()), "|")


if __name__ == "__main__":
    main()
