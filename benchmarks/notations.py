"""The same customers in each notation, through the library: `python -m benchmarks.notations`.

Each is protected under the default policy, which goes by the keys that people have, and under the
benchmarks' policy, which declares four of them. Every round has new customers and a new session.
"""

import argparse
import csv
import io
import json
import pprint
import re
import time
from collections.abc import Callable
from html import escape
from pydoc_data.topics import topics
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from faker import Faker

from benchmarks.workloads import POLICY
from gateway import Gateway

Records = list[dict[str, Any]]

_WORDS = sorted(set(re.findall("[a-z]{4,}", " ".join(topics.values()))))


def customers(seed: int, count: int) -> Records:
    """Seven values each, beside four members that are nobody's."""
    fake = Faker("en_US", use_weighting=False)
    fake.seed_instance(seed)
    return [
        {
            "id": 1000 + number,
            "first_name": fake.first_name(),
            "last_name": fake.last_name(),
            "email": fake.email(safe=False),
            "phone": fake.numerify("(415) %##-####"),
            "address1": fake.street_address(),
            "zip": fake.zipcode(),
            "dob": fake.date(),
            "plan": fake.random_element(("free", "team", "business", None)),
            "balance": fake.random_int(0, 99999) / 100,
            "note": fake.random_element(("", "", "Prefers mornings, not Fridays", fake.sentence())),
        }
        for number in range(count)
    ]


def _rows(records: Records) -> list[list[str]]:
    cells = (["" if value is None else str(value) for value in one.values()] for one in records)
    return [list(records[0]), *cells]


def _csv(records: Records, **options: Any) -> str:
    csv.writer(out := io.StringIO(), **options).writerows(_rows(records))
    return out.getvalue()


def _markdown(records: Records) -> str:
    header, *rows = _rows(records)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _aligned(records: Records, joint: str, rule: str) -> str:
    widths = [max(map(len, column)) for column in zip(*_rows(records), strict=True)]
    header, *rows = (joint.join(map(str.ljust, row, widths)) for row in _rows(records))
    return "\n".join((header, rule.join("-" * width for width in widths), *rows))


def _html(records: Records) -> str:
    header, *rows = _rows(records)
    lines = ["".join(f"<th>{cell}</th>" for cell in header)]
    lines += ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows)
    return "<table>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"


def _xml(records: Records) -> str:
    header, *rows = _rows(records)
    members = (map("    <{0}>{1}</{0}>\n".format, header, map(escape, row)) for row in rows)
    return "".join(f"  <customer>\n{''.join(each)}  </customer>\n" for each in members)


def _reprs(records: Records) -> str:
    members = (", ".join(f"{key}={value!r}" for key, value in one.items()) for one in records)
    return "[" + ", ".join(f"Customer({each})" for each in members) + "]"


def _minified(records: Records) -> str:
    """A component for each customer, with `name:` keys and nobody's values."""
    words = Random(records[0]["email"]).choices(_WORDS, k=4 * len(records))
    return "".join(
        f'function {a}(e,t){{return{{name:"{b.title()}{c.title()}",type:e.{d},address:t}}}}'
        f'var n={{name:e.name,{b}:!0}};r.push({{name:"{c}",{d}:function(e){{return e.{a}(t)}}}});'
        f'o({{name:"{d.title()}",props:{{{c}:String}}}},e=>e.{b});'
        for a, b, c, d in zip(*[iter(words)] * 4, strict=True)
    )


NOTATIONS: dict[str, Callable[[Records], Any]] = {
    "object": lambda records: records,
    "json": json.dumps,
    "json-indented": lambda records: json.dumps(records, indent=2),
    "json-lines": lambda records: "\n".join(map(json.dumps, records)),
    "json-in-a-string": lambda records: json.dumps({"body": json.dumps(records)}),
    "json-rows": lambda records: json.dumps(_rows(records)),
    "csv": _csv,
    "csv-quoted": lambda records: _csv(records, quoting=csv.QUOTE_ALL),
    "markdown": _markdown,
    "psql": lambda records: _aligned(records, " | ", "-+-"),
    "aligned": lambda records: _aligned(records, "  ", "  "),
    "html": _html,
    "xml": _xml,
    "yaml": lambda records: yaml.dump(records, Dumper=yaml.CSafeDumper, sort_keys=False),
    "pprint": lambda records: pprint.pformat(records, sort_dicts=False),
    "reprs": _reprs,
    "minified-code": _minified,
}


def _seconds(gateway: Gateway, session: str, data: Any) -> float:
    before = time.process_time()
    shown = gateway.session(session).protect(data)
    seconds = time.process_time() - before
    if "@" in json.dumps(shown):
        raise SystemExit("The benchmark stopped: an address was not replaced.")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notations", nargs="*", help=f"any of: {', '.join(NOTATIONS)}")
    parser.add_argument("--customers", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rounds = [customers(seed, options.customers) for seed in range(options.rounds + 1)]
    print("| Notation | KB | No policy, ms | Declared fields, ms |\n|---|--:|--:|--:|")
    with (
        TemporaryDirectory(prefix="gateway-bench-") as folder,
        Gateway(data_dir=f"{folder}/default") as default,
        Gateway(POLICY, data_dir=f"{folder}/declared") as declared,
    ):
        for name in options.notations or NOTATIONS:
            written = list(map(NOTATIONS[name], rounds))
            row = [name, f"{len(json.dumps(written[0])) / 1000:,.0f}"]
            for gateway in (default, declared):
                _, *warm = (_seconds(gateway, f"{name}-{n}", one) for n, one in enumerate(written))
                row.append(f"{median(warm) * 1000:,.1f}")
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
