"""The forms under which a known value is filed, so that its other spellings are found."""

import re
import string
import unicodedata

from gateway.index.haystack import digits_of, fold
from gateway.text.views import decoded

DOTTED = re.compile(r"[0-9]+\.[0-9]+|[0-9]{1,3}(?:\.[0-9]{1,3}){3}")
"""A decimal or an IP address, whose dots are no mere separators."""
_GROUPED = re.compile(r"\+?\(?[0-9](?:[ ()./-]{0,2}[0-9]){4,39}")
_AMOUNT = re.compile(r"[-$€£¥]{0,2}([0-9]{1,3}(?:,[0-9]{3})+|[0-9]{5,30})(\.[0-9]+)?")
_COUNTRY_CODE = re.compile(r"\+(?:1|86|[0-9]{1,3}(?=[ (.-]))")
_NO_LETTERS = string.digits + "_.@- "
_PLAIN = (string.ascii_letters + _NO_LETTERS).encode()


def keys_of(text: str) -> list[str]:
    """Folded. A number is filed as its digits."""
    if text.isascii() and (text.isalnum() or _has_one_form(text)):
        return [text if (folded := text.lower()) == text else folded]  # one string, if it can be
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


def _has_one_form(text: str) -> bool:
    """As most values do: nothing in it is escaped, grouped or spaced in another way."""
    is_plain = text.strip(_NO_LETTERS) and not text.encode().translate(None, _PLAIN)
    return bool(is_plain) and "  " not in f" {text} "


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
