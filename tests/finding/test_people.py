"""In each text, «marks» stand around what must be found, and nothing else may be."""

import json
import random
import re
import string

import pytest

from gateway.finding.people.answers import asked_in
from gateway.finding.people.finder import People
from gateway.finding.people.parts import is_meant, parts_of, pieces
from gateway.text.views import decoded

CLASSES = ("person", "address", "birth_date", "identity_number", "bank_account", "card")
PEOPLE = People(CLASSES)

PERSON = r"""
I'm «Maria Gonzalez», and I need help.
my name is «priya okafor» and my order is late
My name is «Zorblax Quendor» Please help
My name is «Noah Ito» ZIP unknown
Please ask «Grace Hill» about it.
«Jean-Luc O'Brien» signed. «Dyan van Gijn» did not.
It was «Ella H. Snider»'s idea.
Dear Mrs. «Brown», your parcel is here.
Hi «Tom», how are you?
Thanks for that.\n\nBest regards,\n«Quionia»\n
From: «Zorblax Quendor» <zq@example.com>
To: "«Lee», «Ann»" <ann@example.com>
hi this is «john smith» again
Thanks!\n- «Priya»
SHIP TO:\n«JOHN A SMITH»
Sono «Giulia Bianchi».
{"first_name": "«محمد»", "last_name": "«김»"}
my kid «Tadzio» is ill
«Sofia» called about her order.
The customer's name is «River Stone».
«maria_gonzalez_4821»
{"first_name": "«Will»", "lastName": "«Beet»", "plan": "Gold"}
{"patient_first_name": "«Zorblax»"}
{"customerName": "«Zorblax Quendor»", "fileName": "Zorblax Quendor"}
{"name": "«Zorblax Quendor»", "email": "z@example.com"}
{"name": "«Will Okafor»", "email": "w@example.com"}
{"name": "«Art Vandelay»", "email": "a@example.com"}
{"name": "Will Not Fix", "email": "a@example.com"}
{"customer": {"name": "«Alice»"}, "items": [{"name": "Desk Lamp"}, {"name": "Aria"}]}
{"name": {"first": "«Ann»", "last": "«Lee»"}, "phone": "x"}
id,name,email\n1,«Zorblax Quendor»,z@example.com\n2,«Ann»,a@example.com\n
| Surname | Plan |\n|---|---|\n| «Quendor» | Gold |\n
<customer><surname>«Quendor»</surname></customer>
Customer(first_name='«Zorblax»', tier='Gold')
Last name: «Rossi» and thanks
- First name: «Yara»\n- Last name: «Silva»
# Notes on «Maria Gonzalez»
Author: «Ann Lee» <ann@example.com>
# «Maria Gonzalez»\n\nSenior engineer
Ich heiße «Jürgen Zwölfer» und wohne hier.
Sehr geehrte Frau «Zwölfer»,
{"Vorname": "«Ottokar»", "Nachname": "«Zwölfer»"}
Bonjour, je m'appelle «Éloïse Marchandeau».
Prénom : «Éloïse»
Hola, me llamo «Íñigo Zubizarreta» y necesito ayuda.
Meu nome é «João Figueiroa».
Mi chiamo «Gherardo Napolitani».
Mijn naam is «Willemine de Boer».
Меня зовут «Иван Петров», помогите.
Фамилия: «Петрова»
我叫«王小明»，想查订单。
收件人：«李娜»，电话稍后给
请转告«张»先生
{"\u59d3\u540d": "«\u738b\u5c0f\u660e»"}
氏名：«山田 太郎»
«佐藤»さんに連絡してください。
私の名前は«田中花子»です。
Ask «Patrice Delacroix-Webb» today.
Patient «Lopez», «Carmen» is 54.
Send it c/o «Wanjiru Kamau».
{"name_first": "«Zorblax»", "Last_Name__c": "«Quendor»"}
«赵敏» 13812345678，联系电话13812345678
営業の«鈴木一郎»です。
hey its «john smith», any news?
It left the port. «Maria Gonzalez» signed for it.
my name is «K-O-W-A-L»
From: «=?UTF-8?B?SsO8cmdlbg==?=» <j@example.com>
{"first_nm": "«Zorblax»"}
   id first_name last_name  total\n0   1     «Anselm»     «Okoro»     12
"""
ADDRESS = r"""
I moved to «12 Elm Street», and I like it.
Send it to «476 Maple Drive», «Suite 432», «New York», «NY» «10093». Thanks.
«221B Baker Street», «London» «NW1 6XE»
«1600 Pennsylvania Avenue NW»
«12 Elm Street»\nThanks for your help
«5 Rue Cler»\nRegards,\nme
i live at «12 elm street» now
«Flat 3», «27 Harrow Road», «London» «W2 5DY»
For order 4471, «27 Harrow Road» is right.
«Calle Mayor 15», «3ºB», «28013» «Madrid»
ADR:;;«42 Plantation St»;«Baytown»;«LA»;«30314»
i live at «12 elm street», «bristol» «bs1 4dj»
«12 Elm Street», order 12345
«14 THE PADDOCKS», «RG4 7QT»
«5500 County Road 12», «Elkhart» «IN» «46514»
it went to «45 oak road» after a 5 mile road race
«Via dei Mille, 8»
«Ленинский проспект, 32», «кв. 5»
«PO Box 123», «Springfield»
«9 Kiannonkatu» «Apt. 4»
«88 Camino Real», «Tucson», «AZ» «85701»
{"address1": "«710 Sunset Drive»", "address2": "«Suite 176»", "city": "Phoenix", "zip": "«85034»"}
{"shippingAddress": "«Ombù 9091», «Salto»", "ip_address": "10.0.0.1"}
New address: «476 Maple Drive», «Suite 432», «New York», «NY» «10093»
my zip code is «78712»
Ich wohne in der «Hauptstraße 12», «10115» «Berlin».
«Berliner Straße 5a»
J'habite au «12 rue de la Paix», «75002» «Paris».
Vivo en «Calle Mayor 5», «28013» «Madrid».
«Rua das Flores, 123»
Abito in «via Roma 12».
«Am Alten Markt 5», «10115» «Berlin»
«Kerkstraat 14», «1017 GC» «Amsterdam»
«ул. Ленина, д. 5», «кв. 12»
请寄到«北京市朝阳区建国路88号3单元502室»，谢谢
住所は«東京都渋谷区神南1-2-3»です
"""
BIRTH_DATE = r"""
born «3 May 1984», she said
I was born in Leeds on «May 3rd, 1984».
Date of birth: «03/05/1984»
DOB «1984-05-03»
DOB: «1984-05-03» and that is all
My birthday is «May 3».
{"date_of_birth": "«1984-05-03»", "created_at": "2024-05-03"}
{"patientDob": «19840503»}
{"dob": {"year": «1984», "month": «5», "day": «3», "exact": true}}
Person(birth_date=datetime.date(«1984, 5, 3»), id=7)
id,dob\n1,«1984-05-03»\n
dob «05031984»
Ich bin am «17. Juni 1965» in Bonn geboren.
the birth date you have for me is «06/17/1965»
DOB «21-NOV-68»
date of birth, «21 Nov 1968»
born in New York City on «November 21, 1968»
Je suis né à Saint-Étienne le «21 novembre 1968».
{"fecha_nacimiento": "«1968-11-21»", "birthday": "«11/21»"}
Date of birth - «03 05 1984»
My date of birth is wrong, it should be «3 May 1984».
The date of birth of my son is «2 June 2015».
«3 May 1984» is my birthday.
«05/03/1984» (DOB)
{"BIRTH_DT": "«19840503»", "birth_year": «1984»}
Ich bin am «5.6.1990» geboren.
Петров, «12.04.1979» г.р.
nací el «3 de mayo del 1984»
出生日期：«一九八四年五月三日»
生年月日：«S59.5.3»
«昭和60年7月8日»生まれ
geboren am «3. Mai 1984»
née le «3 mai 1984»
Nací el «3 de mayo de 1984».
nato il «03/05/1984»
Дата рождения: «03.05.1984»
«1984年5月3日»生まれ
出生日期：«1984年5月3日»
生年月日は«昭和59年5月3日»です
"""
IDENTITY_NUMBER = r"""
My passport number is «X1234567».
{"passport_number": "«C01X00T47»"}
Driver's license: «D123-4567-8901» and more
NI number «QQ 12 34 56 C» is mine
NHS number: «943 476 5919»
My passport (UK) is «548201773».
The passport number for my wife is «X1234567».
the last four digits of my SSN are «7351»
Tax ID «12-3456789»
MRN: «00482913»
CPF: «390.533.447-05»
Mi DNI es «12345678Z».
codice fiscale «RSSMRA85T10A562S»
Steuernummer: «21/815/08150»
паспорт серия «45 09 номер 123456»
护照号码是«E12345678»，谢谢
マイナンバーは«1234 5678 9012»です
"""
BANK_ACCOUNT = r"""
account number «12345678», sort code «20-00-00»
Routing number: «021000021»
{"accountNumber": «4471009312», "balance": 100000}
wallet address: «0x52908400098527886E0F7030069857D2E4169EE7»
{"account": {"number": "«12345678»", "id": "88812345", "bank": {"account": "«87654321»"}}}
account «4821773510», routing «021000021»
Kontonummer «0532013000»
银行账号：«6222020200112233»
"""
CARD = r"""
CVV «123», expires soon
the security code on the back is «4567»
my PIN is «4821».
{"cvc": "«737»", "card_pin": "«0042»"}
暗証番号は«4821»です
"""
NOTHING = r"""
Who was Abraham Lincoln, and when did Martin Luther King speak?
Who was Rosa Luxemburg?
Lincoln was born on February 12, 1809.
I flew from San Diego to Hong Kong with Morgan Stanley.
We met at George Mason University.
Hi Claude, this is Python and I'm Canadian. Hello World!
Thanks, Will do. Dear Team, hi There.
My name is not correct. My name is misspelled.
Yoga Mat, Max Price and Order Status
{"name": "Bluetooth Speaker", "price": 3}
{"account": {"id": "88812345", "year": 2024}, "bank": "12345678"}
{"name": "Zorblax Quendor", "version": "1.0"}
{"name": "Acme Inc", "phone": "x"}
{"first_name": "First name", "last_name": "string", "surname": null, "dob": "YYYY-MM-DD"}
{"first_name": {"type": "string"}}
first_name = form["first_name"]
def greet(first_name: str, address: str) -> None:
{"address": "0x7ffee4", "addr": "localhost:8080", "email_address": "x"}
# Copyright (c) 2004 Eric Price
# Written by Eric Price\n#    and Raymond Hettinger <r@example.com>\n
Queues.\n\nWritten by Eric Price
x = 1\n    # After Tim Peters
__author__ = ("Ann Lee, "\n  "Mark Russell <m@example.com>")
Jan Feb Mar Apr, and hashlib.sha224
From: Billing Team <billing@example.com>
a 2 TB Hard Drive, a 5 minute drive and 3 way merge
We moved to Python 3 and sent to 5 Users.
What is the weather in zip code 94103?
My passport expires 2031-05-03. The license is Apache 2.0.
Es kostet ein 123456 Euro.
pin 13 of the board; pin 2024.1 in the lock file
credit_card_8897086 and gift_card_12
The birthday party is on 3 May 2025.
1 MacBook Air, M2 8GB
Log in to account 4821773510.
Routing 100000 requests a second
My passport is lost, and the order number is 88812345.
last_name: Mapped[str]
{"address": "Address line 1", "street": "Street Address", "listen_address": "Port 8080"}
metadata:\n  name: Cassandra\n  user: root
We run Amazon Aurora Serverless.
これは在庫です。
我是高级会员，想查订单状态。
製品仕様をお客様に送ります。
"""


def lines(text):
    return [line.replace("\\n", "\n") for line in text.strip().split("\n")]


def marked(text, found):
    for value in reversed(found):
        text = f"{text[: value.start]}«{text[value.start : value.end]}»{text[value.end :]}"
    return text


def check(expected, cls, **options):
    text = re.sub("[«»]", "", expected)
    found = PEOPLE.find(text, decoded(text), **options)
    assert marked(text, found) == expected
    assert {value.cls for value in found} <= {cls}


@pytest.mark.parametrize(
    ("cls", "text"), [(cls, text) for cls in CLASSES for text in lines(globals()[cls.upper()])]
)
def test_a_value_is_found_by_its_key_cue_or_form(cls, text):
    check(text, cls)


@pytest.mark.parametrize("text", lines(NOTHING))
def test_what_identifies_nobody_is_left(text):
    check(text, None)


@pytest.mark.parametrize(
    ("question", "answer", "cls"),
    [
        ("May I have your name?", "«Zorblax Quendor»", "person"),
        ("Please tell me your last name.", "Sure, it's «Quendor Vex».", "person"),
        ("What is your name?", "«zorblax»", "person"),
        ("What is your name?", "No, cancel it.", None),
        ("Your name is on the label.", "Zorblax Quendor", None),
        ("请问您的姓名？", "«王小明»", "person"),
        ("What is your date of birth?", "It is «3 May 1984»", "birth_date"),
        ("When did you order?", "3 May 1984", None),
        ("Which address shall I use?", "«Ombù 9091», «Salto»", "address"),
        ("Could you give me your passport number?", "«X1234567», for order 88812345", "identity_number"),
        ("Where should we send it?", "«240 Kingsway», «Hove»", "address"),
        ("What is your address?", "«1600 pennsylvania» «apt 4»", "address"),
        ("Which address, 1 or 2?", "Option 2", None),
        ("When were you born?", "«07141988»", "birth_date"),
        ("Could you spell your surname?", "«K-O-W-A-L»", "person"),
        ("And the last four digits of your SSN?", "«7351»", "identity_number"),
        ("And the CVV?", "«737»", "card"),
    ],
)  # fmt: skip
def test_an_answer_needs_no_label(question, answer, cls):
    check(answer, cls, asked=asked_in(question))


@pytest.mark.parametrize(("year", "classes"), [(1965, ["birth_date"]), (2024, [])])
def test_a_date_long_ago_after_a_name_is_a_birth_date(year, classes):
    found = PEOPLE.find(f"Maria Gonzalez, 17 June {year}")
    assert [value.cls for value in found] == ["person", *classes]


def test_instructions_need_a_cue_for_a_name():
    check("Write like Maria Gonzalez. The user's name is «Ann Lee».", "person", by_form=False)


@pytest.mark.parametrize("classes", [CLASSES, ["card"]])
def test_prose_wakes_no_rule(classes, monkeypatch):
    monkeypatch.setattr("gateway.finding.people.rule.Rule.find", None)
    monkeypatch.setattr("gateway.finding.people.keyed.Keyed.find", None)
    prose = "If the name is bound, it is true. The address of x: an int, to a.b12@example.com\n"
    assert People(classes).find(prose) == []


def test_a_class_that_is_off_is_not_found():
    text = "I'm Maria Gonzalez, I moved to 12 Elm Street, born 3 May 1984"
    for cls in CLASSES:
        assert {value.cls for value in People([cls]).find(text)} == {cls} & set(CLASSES[:3])
    for record in (
        "cvv,first_name,dob\n737,Ann,1984-05-03\n",
        '{"name": {"first": "Ann"}, "cvv": 737}',
    ):
        assert [value.cls for value in People(["card"]).find(record)] == ["card"]


@pytest.mark.parametrize(
    ("value", "is_name", "parts"),
    [
        ("Maria Gonzalez", False, ["Maria", "Gonzalez"]),
        ("Dr. Mei J. van Dijk", False, ["Mei", "van Dijk", "Dijk"]),
        ("River Stone", True, ["River", "Stone"]),
        ("王小明", False, ["小明"]),
        ("Blue Falcon", False, []),
        ("Do not", False, []),
        ("12 Elm Street", False, []),
    ],
)
def test_parts_of_a_name(value, is_name, parts):
    assert parts_of(value, is_name=is_name) == parts


def test_a_particle_stays_with_its_surname():
    name = "Gijn, Dyan M. van der Berg"
    assert [name[a:b] for a, b in pieces(name)] == ["Gijn", "Dyan", "M", "van der Berg"]


@pytest.mark.parametrize(
    ("word", "text", "meant"),
    [
        ("Will", "Thanks, «Will».", True),
        ("Will", "Thanks. «Will» you help?", False),
        ("Will", "Tell «Will» the news.", True),
        ("Will", "it «will» work", False),
        ("Brown", "a «brown» bag", False),
        ("Brown", "zorblax_«brown»_6720", True),
        ("Gonzalez", "ask «gonzalez»", True),
        ("Li", "<«li»>", False),
        ("Li", "Ms «Li»", True),
    ],
)
def test_a_part_that_is_also_a_word(word, text, meant):
    start = text.index("«")
    assert is_meant(word, re.sub("[«»]", "", text), start, start + len(word)) == meant


def test_any_text_gives_spans_in_order_that_leave_json_whole():
    words = re.sub("[«»]", "", PERSON + ADDRESS + BIRTH_DATE + IDENTITY_NUMBER + CARD).split()
    words += [*string.punctuation, "\n", "\ud800", "😀"]
    chance = random.Random(13)
    for _ in range(1500):
        said = chance.choice(("", " ", " ")).join(chance.choices(words, k=chance.randint(1, 12)))
        for text in said, json.dumps([said]):
            found = PEOPLE.find(text, decoded(text), asked=frozenset(CLASSES))
            assert all(0 <= value.start < value.end <= len(text) for value in found)
            assert found == sorted(found, key=lambda value: value.start)
        for value in found:
            text = text[: value.start] + "x" * (value.end - value.start) + text[value.end :]
        json.loads(text)


@pytest.mark.parametrize("write", [str, json.dumps])
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("heading", ["{}", "{} ", " {}", '"{} "', '" {} "', "{}\xa0"])
def test_a_heading_counts_with_spaces_round_it_and_before_any_line_end(heading, delimiter, write):
    for labels, cells in (
        (["First name", "Berth"], ["José", "C3"]),
        (["Berth", "Date of birth"], ["C3", "1984-05-03"]),
    ):
        rows = [map(heading.format, labels), cells, cells]
        text = write("".join(delimiter.join(row) + "\r\n" for row in rows))
        found = [value.field.value for value in PEOPLE.find(text, decoded(text))]
        assert found == [cell for cell in cells if cell != "C3"] * 2
