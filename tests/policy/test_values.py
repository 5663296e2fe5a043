import pytest

from gateway.errors import SetupError
from gateway.policy import values
from gateway.policy.load import parse_policy
from gateway.policy.values import BadValuesFile, read_values

TABLE = 'id,Full name,email\n1,"Doe, Pat",pat@example.test\n2,张伟,\n3,0123,pat@example.test\n'
COLUMNS = ("full_name", "email")
FOUND = ("Doe, Pat", "pat@example.test", "张伟", "0123")


@pytest.fixture
def read(tmp_path):
    def save_and_read(text, columns=COLUMNS, name="export.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_values(tmp_path / name, columns)

    return save_and_read


def separated(separator):
    return TABLE.replace(",", separator).replace(f"Doe{separator}", "Doe,")


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.rstrip(),
        *map(separated, [";", "\t", "|", ", "]),
        separated(";").replace('"', ""),
        "sep=;\n" + separated(";"),
        TABLE.replace("Full name,email", '" FULL-NAME ","E-Mail"'),
        'Customers, "Q1\nEmail,,\n\n' + TABLE,
        TABLE.replace("\n", "\n\n,,\n"),
        TABLE.replace("\n", ",,\n"),
        TABLE.replace("张伟,", "张伟"),
        TABLE + TABLE,
        TABLE + "3 rows\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    assert read(text) == FOUND


def test_a_title_that_is_also_the_columns_name_is_not_the_header(read):
    assert read("Email\n" + TABLE, ("email",)) == ("pat@example.test",)


def test_a_lone_column_keeps_its_commas(read):
    assert read('name\nDoe, Pat\n"Roe; Sam"\n', ("name",)) == ("Doe, Pat", "Roe; Sam")


def test_a_list_has_one_value_a_line(read):
    text = "\ufeffBlue Falcon \r\n\r\n\t#7, Kite\r\nBlue Falcon"
    assert read(text, (), "list.txt") == ("Blue Falcon", "#7, Kite")


@pytest.mark.parametrize(
    ("text", "options", "says"),
    [
        (TABLE, {"columns": ()}, "Name its columns"),
        (TABLE, {"columns": ("email", "phone")}, "no column `phone`"),
        (TABLE.partition("\n")[2], {}, "no column `full_name`"),
        (TABLE.replace('"', ""), {}, "more cells on line 2"),
        (TABLE.replace('Pat"', "Pat"), {}, "double quote in the row on line 2"),
        (TABLE, {"encoding": "utf-16"}, "Save it as UTF-8"),
        (TABLE, {"encoding": "gbk"}, "Save it as UTF-8"),
        ("Pat\n", {"encoding": "utf-16-le", "columns": (), "name": "a.txt"}, "Save it as UTF-8"),
        ("full_name,email\n", {}, "no values"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(read, text, options, says):
    with pytest.raises(BadValuesFile, match=says) as caught:
        read(text, **options)
    assert "pat" not in str(caught.value).lower().replace("path", "")


@pytest.mark.parametrize(("header", "columns"), [("", ()), ("name\n", ("name",))])
def test_the_limit_counts_rows_that_hold_something(read, monkeypatch, header, columns):
    monkeypatch.setattr(values, "MAX_ROWS", 2)
    assert read(header + "a\n\nb\n\n", columns, "a.txt") == ("a", "b")
    with pytest.raises(BadValuesFile, match="over 2 rows"):
        read(header + "a\nb\nc\n", columns, "a.txt")


def test_a_missing_file_is_placed_in_the_policy(tmp_path):
    with pytest.raises(SetupError, match=r"policy:3: the values file `gone\.txt` cannot be read"):
        parse_policy("classes:\n  c:\n    values_file: gone.txt", folder=tmp_path)
