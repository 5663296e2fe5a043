"""Values that are folded, quoted-printable or in base64, judged by what the provider would get."""

import json
import re
from base64 import b64encode, encodebytes
from quopri import encodestring
from random import Random

import pytest

from gateway.core.values import TO_SEARCH
from tests.support.guarding import Guarded
from tests.support.needs import shared_rows

TOKEN = re.compile(r"\[\[p:\w+:(\w{12})\]\]")
PRINTABLE = "Content-Transfer-Encoding: quoted-printable\r\n\r\n"


def encoded(text):
    return b64encode(text.encode()).decode()


def sent(text, policy="{}"):
    return TOKEN.sub("§", Guarded(policy).shown(text))


@pytest.mark.parametrize(
    "marked",
    [
        "BEGIN:VCARD\r\nNOTE:card «4539 1488 03\r\n 43 6467» on file\r\nEND:VCARD\r\n",
        "dn: cn=a,dc=x\nmail: «pia.lindqvist@exam\n ple.net»\n",
        "BEGIN:VEVENT\nORGANIZER:mailto:«pia.lind\n\tqvist@example.net»\nEND:VEVENT\n",
        "Subject: card «4539 1488\r\n 0343 6467» fails\r\n",
        f"{PRINTABLE}Please write to «pia.lindqvist@exa=\r\nmple.net» soon",
        f"{PRINTABLE}password=3D«Tq4mz8Rw2k»\r\n<a title=3D«pia@example.net»>",
        "Gr=C3=BC=C3=9Fe, hier: «+49 171 39=\n20045»\n",
        f"data:\n  url: «{encoded('mysql://app:Tq4mz8Rw2k@db/x')}»\n",
        f"state=«{encoded('Привет, pia@example.net')}»&page=2",
        f"echo «{encoded(encoded('DB_PASSWORD=Tq4mz8Rw2k'))}» | base64 -d",
        f"«{encodebytes(b'Dear all, ' * 20 + b'write to pia@example.net').decode().strip()}»\nbye",
        f"a: «{encoded('postgres://application:Tq4mz8Rw2k@db:5432/orders')}»\nusername: x",
        f"note={encoded('Nothing in here is private.')}",
        "rows:\n  4539 1488 03\n 43 6467\nwidth=3D",
    ],
    ids=ascii,
)
def test_exactly_the_value_is_replaced_also_inside_json(marked):
    text, expected = re.sub("[«»]", "", marked), re.sub("(?s)«.*?»", "§", marked)
    assert sent(text) == expected
    assert json.loads(sent(json.dumps({"body": text}))) == {"body": expected}


def test_a_token_stands_for_the_value_unfolded():
    guarded = Guarded("{}")
    folded = guarded.shown("BEGIN:VCARD\r\nEMAIL:pia.lind\r\n qvist@example.net\r\n")
    [token_id] = TOKEN.findall(folded)
    assert guarded.session.value_of(token_id).text(TO_SEARCH) == "pia.lindqvist@example.net"


def test_a_registered_value_is_found_wherever_the_line_breaks():
    policy = "classes: {who: {values: [Jürgen Möller], mode: token}}"
    for indent in range(50, 80):
        body = encodestring(f"{'.' * indent} Jürgen Möller, Kunde".encode()).decode()
        shown = sent(PRINTABLE + body, policy).replace("=\n", "")
        assert shown.endswith(". §, Kunde"), indent


def test_binary_data_is_not_read_for_chance_values():
    data = Random(1).randbytes(30_000) + b" pia@example.net "
    for text in (b64encode(data).decode(), encodebytes(data[:-17]).decode()):
        assert sent(text) == text


def test_the_shared_texts():
    failed = []
    for row in shared_rows("missed-and-overmasked.jsonl"):
        shown = Guarded(row.get("policy", "{}")).shown(row["text"])
        leaked = [value for value in row.get("hides", ()) if value in shown]
        if leaked or not all(part in shown for part in row.get("shows", ())):
            failed.append(shown)
    assert failed == []
