"""Several workers write one audit log, and it stays within its room."""

import json

from gateway.observe.audit import ROTATED_FILES, AuditLog
from gateway.observe.record import Record


def write(logs, numbers):
    for number in numbers:
        assert logs[number % len(logs)].observe(Record(node=str(number)))
        if number % 4 == 0:
            for log in logs:
                log.tend()


def numbers_in(folder):
    lines = [line for file in folder.iterdir() for line in file.read_text().splitlines()]
    return sorted(int(json.loads(line)["node"]) for line in lines)


def test_rotation_loses_no_line_until_the_oldest_file_goes(tmp_path):
    logs = [AuditLog(tmp_path / "audit.jsonl", 2000) for _ in range(3)]
    write(logs, range(60))
    assert numbers_in(tmp_path) == list(range(60))
    write(logs, range(60, 400))
    assert len(list(tmp_path.iterdir())) == ROTATED_FILES + 1
    kept = numbers_in(tmp_path)
    assert kept == list(range(kept[0], 400))
    for log in logs:
        log.close()


def test_a_file_that_another_program_moved_is_begun_again(tmp_path):
    log = AuditLog(tmp_path / "audit.jsonl", 1 << 20)
    (tmp_path / "audit.jsonl").rename(tmp_path / "moved")
    write([log], [0, 1])
    log.close()
    assert json.loads((tmp_path / "audit.jsonl").read_text())["node"] == "1"


def test_nothing_is_written_to_a_deleted_file(tmp_path):
    path = tmp_path / "audit.jsonl"
    log = AuditLog(path, 1 << 20)
    path.unlink()
    path.mkdir()
    log.tend()
    assert not log.observe(Record(node="1"))
    path.rmdir()
    log.close()
    assert numbers_in(tmp_path) == [1]
