"""The forms under which a known value is filed, so that its other spellings are found."""

import json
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
    plain, *others = meanings_of(text)
    if numbers := _number_keys(plain):
        return numbers
    bare = _bare(text)
    is_simple = plain == bare and not others and bare.isascii() and "'" not in bare
    if is_simple and "  " not in (folded := fold(bare)):
        return [bare if folded == bare else folded] if bare else []
    accents = (unicodedata.normalize(form, plain) for form in ("NFC", "NFD"))
    in_sql = plain.replace("'", "''")
    forms = (bare, plain, " ".join(plain.split()), in_sql, *accents, *others)
    return [key for key in dict.fromkeys(map(fold, forms)) if key]


def meanings_of(text: str) -> list[str]:
    """What a value reads as once escapes are undone. With a backslash there may be several ways.

    A run of backslashes counts as one, so in JSON the value's own merges with an escape after it.
    """
    view = decoded(bare := _bare(text))
    meanings = [view.text.strip() if view else bare]
    for in_ascii in (True, False) if "\\" in text else ():
        view = decoded(json.dumps(text, ensure_ascii=in_ascii)[1:-1])
        if view and (meant := _bare(view.text)) and meant not in meanings:
            meanings.append(meant)
    return meanings


def _bare(text: str) -> str:
    """A quote or a backslash at either end could be matched with one of the JSON around it."""
    return text.strip().strip('"\\').strip() or text.strip()


def _number_keys(written: str) -> list[str]:
    if not written[-1:].isdigit():
        return []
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
