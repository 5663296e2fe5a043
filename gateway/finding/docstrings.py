"""In a docstring, what follows an argument's name explains the argument and is not its value."""

import re

from gateway.finding.ordinary import is_ordinary

_TYPES = (
    "str|string|text|int|integer|float|number|bool|boolean|bytes|list|array|tuple|set|dict|object"
    "|map|any|none|null|uuid|date|datetime|optional|required|union|literal|annotated|url|uri|json|enum"
)
_TYPE_OR_BLANK = re.compile(rf"(?i:{_TYPES})(?![\w@-]|\.\w| [A-Z][a-z])|[<{{(\[]|\.\.\.")
_CODE = re.compile(r"(?![0-9]+-?[a-z]+[.,;]?\Z)(?=.*[0-9@]).{5,}")
_LOWER_CASE_WORD = re.compile(r"(?<!\S)[^\W\dA-Z_]{2,}(?:['’]s)?[.,;:]?(?!\S)")
_IN_NAMES = frozenset("al bin da de del della der di dos du el ibn la le van von".split())
_SENTENCE_WITHOUT_SPACES = re.compile(r"[\u3040-\u9fff]{5}|[的の。]|[名址码号件箱话]\Z")


def is_explanation(text: str) -> bool:
    """True of `The customer's name` and `Optional[str]`; not of `crm-7Hq2Lx` or `Ada Lovelace`."""
    words = text.split()
    if not words or _TYPE_OR_BLANK.match(text) or _SENTENCE_WITHOUT_SPACES.search(text):
        return True
    if _CODE.match(words[0]):
        return False
    is_phrase = len(words) > 1 and not _IN_NAMES.issuperset(_LOWER_CASE_WORD.findall(text))
    return is_phrase or is_ordinary(text)
