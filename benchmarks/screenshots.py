"""Screenshots with values planted in them, in varied fonts, sizes, themes and layouts."""

import io
import random
import string
import subprocess
from difflib import SequenceMatcher
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont
from stdnum import luhn

FONTS = [
    "LiberationSans-Regular.ttf",
    "LiberationSerif-Regular.ttf",
    "LiberationMono-Regular.ttf",
    "LiberationSans-Italic.ttf",
    "DejaVuSans.ttf",
    "DejaVuSansMono.ttf",
    "DejaVuSerif-Bold.ttf",
]
CHINESE_FONT = "wqy-microhei.ttc"
THEMES = [
    ("#ffffff", "#202124"),
    ("#1e1e1e", "#d4d4d4"),
    ("#fdf6e3", "#586e75"),
    ("#0b3d91", "#ffffff"),
    ("#000000", "#33ff66"),
    ("#f3f4f6", "#6b7280"),
]
POLICY = "classes: {member: {fields: [Member code, 会员编号], mode: token}}"
_LABELS = {
    False: ["Email", "Phone", "Card", "Member code", "API key"],
    True: ["邮箱", "手机号", "银行卡", "会员编号", "密钥"],
}
_SENTENCES = {
    False: "Please use {} for this order from now on",
    True: "这个订单以后请使用 {} 联系，谢谢",
}
_MENU = "Home Orders Customers Reports Billing Settings Help".split()
_WORDS = (
    "the order was shipped and its invoice is pending while we check a refund with them".split()
)


class Screenshot(NamedTuple):
    data: bytes
    values: list[str]
    is_chinese: bool


def _values(chance: random.Random, is_chinese: bool) -> list[str]:
    def drawn(alphabet: str, count: int) -> str:
        return "".join(chance.choices(alphabet, k=count))

    card = "4" + drawn(string.digits, 14)
    card += luhn.calc_check_digit(card)
    user = chance.choice(["m.okafor", "jill_moss", "wei.zhang", "t.novak", "annlee"])
    american = f"(415) {chance.randint(620, 899)}-{drawn(string.digits, 4)}"
    return [
        f"{user}{drawn(string.digits, 2)}@{chance.choice(['fastmail.com', 'northwind.io'])}",
        "138" + drawn(string.digits, 8) if is_chinese else american,
        " ".join(card[at : at + 4] for at in range(0, 16, 4)),
        f"{drawn(string.ascii_uppercase, 3)}-{drawn(string.digits, 6)}",
        "ghp_" + drawn(string.ascii_letters + string.digits, 36),
    ]


def screenshot(seed: int, size: tuple[int, int] = (1280, 720), filler: int = 2) -> Screenshot:
    """A page with a menu, a form, a table, sentences with values, and `filler` lines without."""
    chance = random.Random(seed)
    is_chinese, height = seed % 4 == 3, chance.choice([12, 13, 14, 16, 18, 20])
    font = ImageFont.truetype(CHINESE_FONT if is_chinese else chance.choice(FONTS), height)
    paper, ink = chance.choice(THEMES)
    image = Image.new("RGB", size, paper)
    draw, labels = ImageDraw.Draw(image), _LABELS[is_chinese]
    for number, entry in enumerate(_MENU):
        draw.text((14, 26 + number * 43), entry, ink, font)
    draw.line((150, 0, 150, size[1]), ink)
    form, first, second, prose = (_values(chance, is_chinese) for _ in range(4))
    prose = prose[:3]
    rows = [[f"{label}:", value] for label, value in zip(labels, form, strict=True)]
    rows += [[], [labels[3], labels[1], labels[0]]]
    rows += [[row[3], row[1], row[0]] for row in (first, second)]
    rows += [[], *([_SENTENCES[is_chinese].format(value)] for value in prose)]
    rows += [[" ".join(chance.choices(_WORDS, k=12))] for _ in range(filler)]
    for number, row in enumerate(rows):
        for column, text in enumerate(row):
            draw.text((180 + column * height * 12, 20 + number * height * 1.8), text, ink, font)
    image.save(out := io.BytesIO(), "JPEG" if seed % 5 == 0 else "PNG", quality=80)
    in_table = [row[index] for row in (first, second) for index in (0, 1, 3)]
    return Screenshot(out.getvalue(), form + in_table + prose, is_chinese)


def legible(shot: Screenshot, data: bytes) -> list[str]:
    """The values of which Tesseract reads 70% in one piece, in this version of the picture."""
    image = Image.open(io.BytesIO(data)).convert("L")
    image.resize((image.width * 2, image.height * 2)).save(larger := io.BytesIO(), "BMP")
    command = [
        "tesseract",
        "-",
        "-",
        "--psm",
        "11",
        "-l",
        "chi_sim+eng" if shot.is_chinese else "eng",
    ]
    done = subprocess.run(
        ["env", "OMP_THREAD_LIMIT=1", *command],
        input=larger.getvalue(),
        capture_output=True,
        check=True,
    )
    text = "".join(done.stdout.decode().split())

    def is_read(value: str) -> bool:
        matcher = SequenceMatcher(None, value, text, autojunk=False)
        return matcher.find_longest_match().size >= 0.7 * len(value)

    return [value for value in shot.values if is_read(value.replace(" ", ""))]
