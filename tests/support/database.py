"""A small database of made-up people, and the ways in which tools print its rows."""

import csv
import io
import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

from tests.support.needs import require

SCRIPT = """
CREATE TABLE employees (id INTEGER, name TEXT, dept TEXT, salary INTEGER, birth_date TEXT, diagnosis TEXT, data TEXT);
INSERT INTO employees VALUES
  (7, 'Zorvath O''Quill', 'Sales', 91250, '1984-05-03', 'gout, mild', '{"salary": 55500}'),
  (8, 'Ilsabet Wrenn', 'Field Support', 64400, '1979-11-23', NULL, '{"salary": 55501}'),
  (9, 'Tamsk Orlo', 'Sales', 78900, '1991-02-14', 'acute | chronic asthma', '{"salary": 55502}');
CREATE TABLE products (id INTEGER, name TEXT, price INTEGER, owner INTEGER);
INSERT INTO products VALUES (1, 'Blue Kettle', 4999, 7), (2, 'Desk Lamp', 1850, 8);
"""
SALARIES = ["91250", "64400", "78900"]
NAMES = ["Zorvath", "Quill", "Ilsabet", "Wrenn", "Tamsk", "Orlo"]
BIRTHS = ["1984", "1979", "1991"]
DIAGNOSES = ["gout", "mild", "acute", "asthma"]
SHELL_MODES = "list csv tabs json line column markdown table box html quote insert".split()


def run(query):
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCRIPT)
        cursor = database.execute(query)
        return [column[0] for column in cursor.description], cursor.fetchall()


def from_shell(query, mode, headers):
    require(shutil.which("sqlite3"), "needs sqlite3")
    script = f"{SCRIPT}\n.mode {mode}\n.headers {'on' if headers else 'off'}\n{query};"
    return subprocess.check_output(["sqlite3", "-batch", ":memory:"], input=script, text=True)


def _records(names, rows):
    return [dict(zip(names, row, strict=True)) for row in rows]


def _csv(names, rows):
    csv.writer(written := io.StringIO()).writerows([names, *rows])
    return "\ufeff" + written.getvalue()


PRINTERS = {
    "tuples": lambda names, rows: str(rows),
    "dicts": lambda names, rows: str(_records(names, rows)),
    "a tuple to a line": lambda names, rows: "\n".join(map(str, rows)),
    "lists": lambda names, rows: json.dumps(rows),
    "header and lists": lambda names, rows: json.dumps([names, *rows]),
    "columns and rows": lambda names, rows: json.dumps({"rows": rows, "columns": names, "took_ms": 12}),
    "records": lambda names, rows: json.dumps({"status": "ok", "data": _records(names, rows)}, indent=2),
    "json lines": lambda names, rows: "\n".join(map(json.dumps, _records(names, rows))),
    "text in json": lambda names, rows: json.dumps({"result": str(rows)}),
    "in prose": lambda names, rows: f"I ran it for you.\n```\n{rows}\n```\nAsk for more.",
    "csv": _csv,
}  # fmt: skip
