"""Secrets somewhere after a cue, in a sentence or a statement. The looser the link, the more
random the value must be."""

import re

from gateway.finding import lexicon
from gateway.finding.detectors.candidates import is_filler, is_generated, looks_chosen
from gateway.finding.detectors.labelled import names_no_secret
from gateway.finding.detectors.mentions import is_mention
from gateway.finding.detectors.quotes import CLOSING_QUOTE
from gateway.finding.detectors.rule import Match, distant_rule
from gateway.finding.detectors.secret_labels import (
    KEY_LABEL,
    LABEL_GATE,
    PASSWORD_LABEL,
    PASSWORD_WORD,
)
from gateway.text.automata import Extent

_RUN = r"[!#-&(-_a-~]"
_LINK = (
    r"(?:(?: (?:is|was|to|be|now|remains|ist|lautet|war|auf|est|es|é|è|luidt|är|jest|это|-|=|—|–)"
    r"|'s):? |: |：|(?:是|为|為|は|는|은) ?)"
)
_ENDS_IN_LINK = re.compile(rf"{_LINK}\Z".encode()).search
_IS_PROSE = re.compile(rb"[\w\x80-\xff\s'@.,:/()=*-]*").fullmatch
_ENDS_THE_STATEMENT = re.compile(
    rb"""\n | (?<![ ])[.!?;][ ] | \xe3\x80\x82 | [,{][ ]?["'][^"']*["'][ ]?: | [\s,&;][\w.-]+=
       | ,[ ]\w+: | </ | [}\]],""",
    re.VERBOSE,
)
_REACH = 120
_VALUE = re.compile(
    rf"""(?<=[\s"'`\x80-\xff])(?![,>]){_RUN}{{8,128}}+(?!{_RUN})"""
    r"""|(?<=[,>])\w{8,128}(?=[\s<,]|\Z)""".encode()
)
_NAMES_SOMETHING_ELSE = re.compile(
    rb"(?i)(?:\b|_)(?:id|name|user(?:name)?|file|hash|commit|ticket|order|case|ref(?:erence)?|kid"
    rb"|fingerprint|digest|checksum|nonce|cursor)\W*(?:is )?\Z"
).search
_PREFIXED_ID = re.compile(rb"[a-z]{2,10}[_-]").match


def _after_label(label: Match) -> Extent | None:
    """The first thing in the label's statement that looks made to be a secret."""
    data, position = label.string, label.end()
    limit = position + _REACH
    stop = _ENDS_THE_STATEMENT.search(data, position, limit + 128)
    for run in _VALUE.finditer(data, position, stop.start() + 1 if stop else limit + 128):
        if run.start() > limit or CLOSING_QUOTE.match(data, run.start() - 1):
            continue
        value = run[0].strip(b"*(").rstrip(b".,;:)*")
        start = data.index(value, run.start())
        gap = data[position:start].rstrip(b"\"'`*")
        is_said = label["password"] and _ENDS_IN_LINK(gap) and _IS_PROSE(gap)
        in_english = label[0].lower() == b"password" and gap.endswith((b" is ", b" to "))
        if is_said and (looks_chosen(value) or (in_english and _is_coined(value, data, run.end()))):
            is_secret = True
        else:
            is_secret = is_generated(value) and not _PREFIXED_ID(value)
        if is_secret and not (_NAMES_SOMETHING_ELSE(gap) or is_mention(label, value)):
            return None if names_no_secret(data, label.start()) else (start, start + len(value))
    return None


_COINED = re.compile(rb"[a-z]{10,}(?<!ed)(?<!ly)(?<!ing)(?<!ble)(?<!ive)(?<!ion)(?<!s)").fullmatch


def _is_coined(value: bytes, data: bytes, end: int) -> bool:
    """Whether it ends its sentence and is no word, as `plumtreelantern`."""
    is_last = data[end : end + 1] in b"\r\n\"'`" or data[end - 1] == ord(".")
    if not (is_last and _COINED(value)) or is_filler(value):
        return False
    return not lexicon.is_english(value.decode())


def _in_groups(match: Match) -> Extent | None:
    """As Google and Apple write the password of an app."""
    words = match["value"].decode().split()
    return match.span("value") if sum(map(lexicon.is_english, words)) < 2 else None


def _if_generated(match: Match) -> Extent | None:
    value = match["value"]
    is_seed = re.fullmatch(rb"(?=.*\d)[A-Z2-7]{16,}", value)
    is_secret = is_seed or (is_generated(value) and not _PREFIXED_ID(value))
    return match.span("value") if is_secret else None


def if_chosen(match: Match) -> Extent | None:
    return match.span("value") if looks_chosen(match["value"]) else None


_AS_PASSWORD = rf" (?:as|is|for|als|comme|como|come) (?:\w+ ){{0,3}}(?i:{PASSWORD_WORD})"
_SIGNS_IN = r"(?i:log ?in|sign ?in|cred(?:ential)?s):? "
_WEAK_LABEL = (
    r"(?:\b|_)(?i:auth|creds?|login|pass_?key|pin(?:_?code)?|key_?material|(?:ro|rw)?community|otp"
    r"""|seed|salt|pepper|(?:access|unlock|recovery|backup|zugangs|toegangs)[_ ]?code|pass|pw"""
    r"""|(?:parola|clave|chave|chiave)(?:_[a-z]+)?|schlüssel|sleutel|geheim|bearer|hmac"""
    r"""|priv_?key|key-string|server key|key (?:for|to|of)(?: [\w.-]+){1,4})["']?"""
    r"""(?: ?[:=] ?| is | )["']?"""
)
_LAST_VALUE = rf"(?P<value>{_RUN}{{7,128}}[\w!#$%*=])"

RULES = (
    distant_rule(
        rf"(?:(?P<password>{PASSWORD_LABEL}|\b(?:pw|PW))|{KEY_LABEL})",
        _after_label,
        ahead=r"""[ \t"',)\]=:\x80-\xff]""",
        gate=LABEL_GATE,
    ),
    distant_rule(
        rf"(?i:{PASSWORD_WORD})(?: \S+){{0,4}}?{_LINK}(?P<value>[a-z]{{4}}(?: [a-z]{{4}}){{3}})\b",
        _in_groups,
        trigger=rf"(?i:{PASSWORD_WORD})[ :']",
        gate=LABEL_GATE,
    ),
    distant_rule(
        rf"(?:^|[ \"'`])(?P<value>{_RUN}{{8,64}})[\"'`]?{_AS_PASSWORD}",
        if_chosen,
        trigger=rf"\w (?i:{PASSWORD_WORD})",
        gate=LABEL_GATE,
    ),
    distant_rule(
        rf"{_SIGNS_IN}(?:[\w'@.:-]{{1,32}} ){{0,5}}?[\w.@+-]{{2,48}}(?: / |[/:]){_LAST_VALUE}",
        _if_generated,
        trigger=_SIGNS_IN,
    ),
    distant_rule(
        rf"{_WEAK_LABEL}(?P<value>[\w!@#$%^*+/-]{{10,128}}=*)",
        _if_generated,
        trigger=rf"{_WEAK_LABEL}\S",
    ),
    # The words that restore a wallet.
    distant_rule(
        r"""(?i:mnemonic|(?:seed|recovery)[ _]?phrase)["']?(?: is|:| ?=) ?["']?"""
        r"(?P<value>[a-z]{3,8}(?: [a-z]{3,8}){11,23})\b",
        trigger=r"(?i:mnemonic|(?:seed|recovery)[ _]?phrase)",
    ),
)
