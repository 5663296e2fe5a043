"""Where a value without quotes ends, which depends on what stands around its key."""

import re

from gateway.finding.fields.lookalikes import FUNCTION_WORDS, SQL_WORDS
from gateway.finding.fields.model import STAND_IN

_NAME = r"[^\W\d][\w.-]{0,40}+"
_LABEL = rf"""[*"']{{0,2}}{_NAME}(?: [^\W\d][\w-]{{0,20}}+){{0,2}}[*"']{{0,2}}"""
_BREAK = r"(?:[,;|，；、] ?| [|/-] |\t|  )"
_MARKUP = r"</\w|<br|\]\]>"
_NEXT_ENTRY = (
    rf"{_BREAK}{_LABEL}(?::[ *]|：)| {_NAME}：|\u3000{{1,8}}+\w\u3000?\w{{1,9}}："
    rf"| [\u4e00-\u9fff]{{1,10}}: |{_MARKUP}"
)
_NEXT_PAIR = (
    rf"{_NEXT_ENTRY}|{_BREAK}{_LABEL}(?::\w|=[^=\s]| = )|[ &]{_NAME}(?:\[\w*+\])*+=(?!=)"
    rf"| (?:AND|OR) [\w.\"`]++ ?[=<>!IL]| (?!AND|OR )(?:{SQL_WORDS}) "
)
_GROUP = (
    rf"{STAND_IN}|\([^()\n]{{0,100}}+\)|\[[^\[\]\n]{{0,100}}+\]|（[^（）\n]{{0,100}}+）"
    r"|<[^<>\s@]{1,64}+@[^<>\s]{1,100}+>"
)
_REPR_END = r">(?![^\s,\])])"
_CLAUSE_END = (
    rf"[)\]}}）。！？，；`]|[,;] [a-z]|[,;] I\b| \|| {_NAME}:(?!/)|{_REPR_END}"
    r"|(?:(?<=[^\s.]{5})|(?<=[\d\]])|(?<=\.\w\w)|(?<=\.\w{3}))[.!?](?!\S)"
)


def _until(stop: str, unit: str = r"[^\W_]++") -> re.Pattern[str]:
    return re.compile(rf"(?:{unit}|(?!{stop})[^\r\n])*+")


AFTER_ENTRY = _until(_NEXT_ENTRY)
"""`key: value` at the start of a line, as in YAML."""
AFTER_VARIABLE = _until(r" [A-Z_]++=")
"""`KEY=value` at the start of a line, as in `.env`."""
AFTER_FIRST_PAIR = _until(_NEXT_PAIR)
"""Any other pair at the start of a line."""
IN_CLAUSE = _until(f"{_NEXT_PAIR}|{_CLAUSE_END}", rf"[^\W_]++|{_GROUP}")
"""A pair within a sentence or between commas."""
IN_LOG = _until(
    rf"""{_NEXT_PAIR}|{_REPR_END}|[,;.](?!\S)|[\s)\]}}"`，。；]""",
    rf"[A-Z][^\W\d]++ (?=[A-Z][^\W\dA-Z]++(?![=:\w]))|[^\W_]++|{_GROUP}",
)
"""`key=value` between spaces. Only a proper name goes on past one."""
BETWEEN_PAIRS = re.compile(rf"(?:(?!{_NEXT_PAIR})[^\r\n=]){{1,200}}+(?=,? {_NAME}=)")
"""`key=value` with a pair on either side, where the next key ends the value."""
IN_QUERY = _until(r"""[\s&#"<>)`]""", rf"[^\W_]++|{STAND_IN}")

_EMAIL = r"[^\s@]{1,64}+@[\w-]++(?:\.[\w-]++)++"
_REMARK = r"(?=[ .][^@\r\n]{0,200}+(?!@))(?! ?[A-Z\d])"
WHOLE_WORD = re.compile(
    rf"(?:\[\[p:\w+:\w+\]\]|\[hidden\]|{_EMAIL}){_REMARK}"
    r"|[^\s\d*]{0,40}+[\d*]\S{0,60}+(?= [\w-]{1,40}+: )"
)
"""A first word that is plainly the whole value."""
WHOLE_IDENTIFIER = re.compile(
    rf"{WHOLE_WORD.pattern}|(?:{STAND_IN}){_REMARK}|[^\s\d*]{{0,40}}+[\d*][\w*-]{{0,60}}+"
    rf"(?= (?:{FUNCTION_WORDS}|AND|OR) | \([A-Za-z]{{3}}|\.(?!\S)(?! \d))"
)
"""The same, where the key promises a short value, so that a remark may follow it."""
SECOND_ANSWER = re.compile(
    r"(?:[^\W\d]++[ '-]?){1,4}, ([\w*.@+-]*[\d@*][\w*-]*+(?:\.\w++)*+|" + STAND_IN + ")"
)
"""The value under the second of two labels: `name and zip: Ann Lee, 78705`."""
