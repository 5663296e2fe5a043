"""The detectors on text that other people wrote."""

import re
import sysconfig
from collections import defaultdict
from pathlib import Path

from benchmarks.accuracy import NAME_CLASSES, is_covered, labels_of
from gateway.finding.detectors import Detectors
from gateway.finding.headed import PREFILTERS, Headed
from gateway.policy.model import BUILT_IN
from tests.support.needs import shared_rows

DETECTORS = Detectors(BUILT_IN, PREFILTERS)
HEADED = Headed(DETECTORS)


def strings_in(data):
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from strings_in(item)


def hits_in(texts):
    surveys = ((text, *DETECTORS.survey(text)) for text in texts)
    found = ((text, spans + HEADED.find(text, None, (), bits)) for text, spans, bits in surveys)
    return [(cls, text[start:end]) for text, spans in found for start, end, cls in spans]


def test_recall_on_labelled_text():
    outcomes = defaultdict(list)
    for row in shared_rows("pii-labelled.jsonl"):
        text = row["text"]
        for label in labels_of(row):
            mobile = re.fullmatch(r"1[3-9]\d{9}", text[label.start : label.end])
            if label.cls not in (*NAME_CLASSES, "address"):
                kind = "cn_mobile" if mobile else label.cls
                outcomes[kind].append(is_covered(label, DETECTORS.find(text), text))
    recall = {kind: sum(found) / len(found) for kind, found in outcomes.items()}
    assert recall.pop("phone") >= 0.8
    assert set(recall) == {"card", "email", "iban", "ssn", "ip_address", "cn_id", "cn_mobile"}
    assert min(recall.values()) >= 0.95, recall


def test_the_standard_library_is_left_alone():
    modules = list(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    hits = hits_in(module.read_text("utf-8") for module in modules)
    others = [hit for hit in hits if hit[0] not in ("email", "ip_address")]
    megabytes = sum(module.stat().st_size for module in modules) / 1e6
    assert len(others) / megabytes <= 3, others


def test_conversations_lose_only_their_emails_and_phones():
    hits = set(hits_in(set(strings_in(shared_rows("agent-conversations.jsonl")))))
    shapes = {"email": r"[\w.]+@example\.com", "phone": r"555-123-\d{4}"}
    assert {cls for cls, _ in hits} == set(shapes)
    assert [value for cls, value in hits if not re.fullmatch(shapes[cls], value)] == []


def test_recorded_provider_traffic_has_no_false_hit():
    hits = hits_in(set(strings_in(shared_rows("recorded-exchanges.jsonl"))))
    assert [value for _, value in hits if not value.endswith("@example.com")] == []
