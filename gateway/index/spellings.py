"""The forms under which a known value is filed, so that its other spellings are found."""

import re
import unicodedata
from collections.abc import Sequence

from gateway.index.haystack import digits_of, fold
from gateway.text.views import decoded

DOTTED = re.compile(r"[0-9]+\.[0-9]+|[0-9]{1,3}(?:\.[0-9]{1,3}){3}")
"""A decimal or an IP address, whose dots are no mere separators."""
_MANY = 8
_GROUPED = re.compile(r"\+?\(?[0-9](?:[ ()./-]{0,2}[0-9]){4,39}")
_AMOUNT = re.compile(r"[-$€£¥]{0,2}([0-9]{1,3}(?:,[0-9]{3})+|[0-9]{5,30})(\.[0-9]+)?")
_COUNTRY_CODE = re.compile(r"\+(?:1|86|[0-9]{1,3}(?=[ (.-]))")
_PLAIN = re.compile(r"[0-9]++|(?=[0-9 .-]*+[a-z])[\w.@-]++(?: [\w.@-]++)*+", re.ASCII)
"""Most values: nothing in them is escaped, accented, grouped or spaced in another way."""
_EACH_IF_PLAIN = re.compile(rf"([a-z]++|{_PLAIN.pattern})\n|.*+\n", re.ASCII).findall


def keys_of_all(texts: list[str]) -> tuple[list[str], Sequence[int]]:
    """The keys of many texts, and for each key the number of its text. Most take no step alone."""
    plain: list[str] = []
    if len(texts) >= _MANY and (lines := "\n".join([*texts, ""])).count("\n") == len(texts):
        pairs = zip(texts, _EACH_IF_PLAIN(lines.lower()), strict=True)
        if all(plain := [text if text == key else key for text, key in pairs]):
            return plain, range(len(texts))
    keys, numbers = [], []
    for number, text in enumerate(texts):
        own = plain[number : number + 1] if plain and plain[number] else keys_of(text)
        keys += own
        numbers += [number] * len(own)
    return keys, numbers


def keys_of(text: str) -> list[str]:
    """Folded. A number is filed as its digits."""
    if _PLAIN.fullmatch(folded := text.lower()):
        return [text if folded == text else folded]  # one string for both, if it can be
    # A quote or a backslash at either end could be matched with one of the JSON around it.
    text = text.strip().strip('"\\').strip() or text.strip()
    view = decoded(text)
    plain = view.text.strip() if view else text
    if plain[-1:].isdigit() and (numbers := _number_keys(plain)):
        return numbers
    if view is None and text.isascii() and "'" not in text and "  " not in (folded := fold(text)):
        return [text if folded == text else folded] if text else []
    accents = (unicodedata.normalize(form, plain) for form in ("NFC", "NFD"))
    in_sql = plain.replace("'", "''")
    forms = (text, plain, " ".join(plain.split()), in_sql, *accents)
    return [key for key in dict.fromkeys(map(fold, forms)) if key]


def _number_keys(written: str) -> list[str]:
    if amount := _AMOUNT.fullmatch(written):
        whole, fraction = amount[1].replace(",", ""), amount[2] or ""
        if not fraction.strip(".0") and len(whole) >= 5:
            return [whole, *([written] if fraction else ())]
        return list(dict.fromkeys((written, whole + fraction, f"{int(whole):,}{fraction}")))
    if not _GROUPED.fullmatch(written) or DOTTED.fullmatch(written):
        return []
    digits = digits_of(written)
    code = _COUNTRY_CODE.match(written)
    if code and len(national := digits[code.end() - 1 :]) >= 8:
        return [digits, national]
    return [digits] if len(digits) >= 7 else [fold(written), digits]
