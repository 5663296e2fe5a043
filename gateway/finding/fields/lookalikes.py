"""What follows a key's name but is no value: a type, an expression, a template, a sentence."""

import re

from gateway.finding.fields.model import looks_like_data
from gateway.policy.model import loose_key

FUNCTION_WORDS = (
    "a|an|the|my|your|his|her|their|our|its|this|that|with|for|by|to|of|and|or|is|are|was|as|at"
    "|in|on|from|but|so|if|please|which|has|have"
)
SQL_WORDS = "AND|OR|WHERE|ORDER BY|GROUP BY|LIMIT|RETURNING"
COLUMN_TYPE = re.compile(
    r"str|object|[iuf](?:32|64)|(?:u?int|float|datetime)\d\d(?:\[\w+\])?"
    r"|(?![A-Z][a-z])(?i:(?:n?varchar2?|char(?:acter(?: varying)?)?|(?:big|small|tiny)?int|integer"
    r"|numeric|decimal|double|text|date|timestamp|boolean)(?:\([\d, ]+\))?)"
)
"""What a database or a data frame prints where a table's values would be."""
TYPE = re.compile(
    r"(?:(?:[Ss]tr(?:ing)?|int(?:eger)?|float|bool(?:ean)?|number|bytes|[Aa]ny|[A-Z]\w+Str"
    r"|list|dict|date(?:time)?|UUID|Decimal|None|null|Int|Float|Boolean|DateTime|&?str"
    r"|[iuf](?:32|64))(?:\[\])?[?!]?[ \t]*+(?:[,;)=|#}`\r\n]|(?<= )[(@]|- |//|\Z)"
    r"|(?:Optional|[Ll]ist|[Dd]ict|Union|Annotated|Mapped|Literal|Option|Array|[Tt]uple)[\[<])"
)
TYPED_DEFAULT = re.compile(r"""[\w\[\]| ]{1,60} = (?=["'])""")
TEMPLATE = re.compile(
    r"\$?\{\{? ?[A-Za-z_][\w.]*+(?:\[[^\]\n]{1,40}\]|![rs])? ?\}(?!\w)|%(?:\(\w+\))?[sdr]\b"
    r"|<(?i:your|insert|enter)[ _-]|`[^`\n]{0,80}?\$\{"
)
_EXPRESSION = re.compile(
    r"""(?:await|new) [\w.]++\(|lambda[\w ,]{0,60}+:|(?:self|this)\.\w|f["'].{0,200}?\{"""
    r"|(?:req|request|args|props|params|payload|form|row)(?:\.\w++)++(?![@-])|\w++\[:\w++\]"
    r"|[A-Z]\w{0,60}+\.[a-z]\w{0,60}+\(\)"
    r"""|[a-z_][\w.]{0,100}+(?:[(\[]["']|(?:\([a-z_., ]{0,60}+\)|\[[a-z_0]{1,30}+\])(?! ?\w))"""
)
_SOURCE = re.compile(
    r"(?m)^[\W\d]*(?:def|class|if|elif|else|for|while|try|with|return|import|function)\b|\w\(|self\.|;\r?$"
)
_STATEMENT = re.compile(
    rf"[A-Za-z_][\w.]{{0,100}}+(?:[(\[](?![\w ]{{1,40}}+[)\]] (?!{SQL_WORDS})[A-Z])"
    r"| (?:[+%*]|if|or|\|\||\?\??) )|not \w|(?:\?|\$\d|:[a-z_]\w*+)(?![^\s,;)])"
)
# A call that follows a word, as in `INFO api.find(name=ann)`, is from a log.
_IN_STATEMENT = re.compile(
    r"^[\W\d]*+(?:const|let|var|return) |\w := "
    r"|(?:^[\W\d]*+|[=(,] ?|await )(?:\w++\.)++[a-z_]\w*+\([^()]*+\Z"
)
_SQL_PARAMETER = re.compile(r"@\w++(?![^\s,;)])")
_IN_SQL = re.compile(r"(?i)\b(?:where|set|and|or) ")
_BINDING = re.compile(
    r"(?m)^[\W\d]{0,40}+(?:const |let |var )?([a-z_]\w*+)(?:: [\w\[\] |]{1,60})? = "
    r"|\bfor (\w++(?:, \w++){0,4}+) in [\w.]++[:(\[\])]|\bas (\w++):$|\bdef \w++\(([^()]{1,500}+)"
)
_PARAMETER = re.compile(r"(?:^|,)[\s*]*+([a-z_]\w*+)")
_OPERAND = re.compile(r"[:a-z_][A-Za-z_.]*+(?:[,)\[(]| ?\}| [-+*/|?])")
CONSTRUCTOR = re.compile(
    r"(?:datetime\.\w+|np\.\w+|Decimal|Fraction|(?:frozen)?set|array|deque|defaultdict)\("
    r"|(?:\w{1,60}+\.){0,5}(?!\w{0,60}(?:Field|Column)\()[A-Z]\w{0,60}+"
    r"""\(\s{0,80}+(?:b?(["'])(?:(?!\1)[^\n]|(?<=\\).){0,2000}+(?:\1[,)]|\Z)"""
    r"""|[\[{][\s"'(\[{]|\w{1,60}+[=(]|(?<=\w\w\()\))"""
)
_VARIABLE = re.compile(r"[$<]?(?:[A-Za-z_]\w{0,60}+\.){0,5}([A-Za-z_]{1,60}+)(?=[\s,;)}>]|\Z)")
_STATEMENT_END = re.compile(r"[,;)}\r\n]|  #|\Z")
_DESCRIPTION = re.compile(r"[A-Za-z'’]++ (?:[a-z'’]++[ .]|[A-Z]{2})")
_DOCSTRING = re.compile(r"(?:Args|Arguments|Parameters|Attributes):\r?\n(?:[^\n]+\n)*[ \t]+\Z")
_TYPE_NAME = re.compile(r"(?:[a-z]++\.)?[A-Z]\w*+(?:[\[<,;)\r\n]| [=|])")
_DECLARATION = re.compile(
    r"(?:def|fn|function) \w++\([^()]*+\Z"
    r"|(?:class|interface|struct) [A-Z][^\n]*[:{]\r?\n(?:[ \t][^\n]*+\n|\r?\n)*+[ \t_]++\Z"
)
_DECLARING = {
    **{word: re.compile(rf"{word}\w++\(").search for word in ("def ", "fn ", "function ")},
    **{word: re.compile(f"{word}[A-Z]").search for word in ("class ", "interface ", "struct ")},
}
"""How that opens. Each is searched for apart, which is many times quicker."""

_SENTENCE = re.compile(
    r"(?i:i|we|you|your|it|they|this|that|there|please|if|so|can|could|what|once|just|not|(?-i:the))"
    r"(?:['’]\w+)?,? [a-z'’]+ \w[^\n]{0,200}|[我请你您]\w{5}[^\n]{0,200}"
)
_IDENTIFIER_KEY = re.compile(r"(?:mail|zip|id|name|phone|mobile|code|number|号|邮箱)\Z")


def names_identifier(key: str) -> bool:
    """Whether the key promises a short value, where one like `note` may hold any sentence."""
    return _IDENTIFIER_KEY.search(loose_key(key)) is not None


def is_sentence(text: str, start: int, key: str, in_prose: bool) -> bool:
    sentence = _SENTENCE.match(text, start)
    if sentence and names_identifier(key):
        return not looks_like_data(sentence[0].partition(". ")[0])
    return sentence is not None and in_prose


def is_documented_argument(text: str, key_start: int, start: int) -> bool:
    """Whether this is a description under `Args:` in a docstring."""
    if not _DESCRIPTION.match(text, start):
        return False
    return _DOCSTRING.search(text, max(0, key_start - 600), key_start) is not None


def is_annotation(text: str, key_start: int, start: int) -> bool:
    """Whether this is the type of a parameter, or of a class's attribute."""
    if not _TYPE_NAME.match(text, start):
        return False
    before = text[max(0, key_start - 400) : key_start]
    return may_declare_types(before) and _DECLARATION.search(before) is not None


def may_declare_types(text: str) -> bool:
    return any(word in text and after(text) for word, after in _DECLARING.items())


def is_template(value: str) -> bool:
    template = TEMPLATE.match(value)
    return template is not None and value[template.end() :] in ("", "}")


def is_code(text: str, start: int, key: str, in_statement: bool) -> bool:
    """Whether an unquoted value is an expression. A statement has ` = ` or a quoted key."""
    if _EXPRESSION.match(text, start) or (in_statement and _STATEMENT.match(text, start)):
        return not CONSTRUCTOR.match(text, start)
    return key.startswith(("self.", "this.")) and _VARIABLE.match(text, start) is not None


def is_operand(text: str, start: int, before: str) -> bool:
    """Whether a bare word is a variable, going by the statement that its line begins."""
    if _SQL_PARAMETER.match(text, start):
        return _IN_SQL.search(before) is not None
    return bool(_OPERAND.match(text, start) and _IN_STATEMENT.search(before))


def variables(text: str) -> set[str]:
    """The names that source code binds: by assignment, in a loop, or as parameters."""
    bound = (match[match.lastindex or 0] for match in _BINDING.finditer(text))
    return {name for names in bound for name in _PARAMETER.findall(names)}


def is_in_source(text: str, position: int) -> bool:
    """Whether the lines around look like a program's, not like an indented record's."""
    return _SOURCE.search(text[max(0, position - 300) : position + 300]) is not None


def is_variable(text: str, start: int, key: str, in_call: bool, in_body: bool) -> bool:
    """Whether a bare word names a variable. `mypassword` may well be a password, though."""
    variable = _VARIABLE.match(text, start)
    if not variable or variable[0] in ("true", "false"):
        return False
    word, name = loose_key(variable[1]), loose_key(key.rpartition(".")[2])
    if in_body and variable[0].islower() and _STATEMENT_END.match(text, variable.end()):
        return True
    last_word = re.split(r"_|(?=[A-Z])", variable[1])[-1].lower()
    return word == name or (in_call and word.endswith(name) and name.endswith(last_word))
