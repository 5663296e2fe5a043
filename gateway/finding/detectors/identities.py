"""National identity numbers: the American and Chinese ones, and those a policy switches on."""

from functools import partial
from importlib import import_module
from typing import NamedTuple

from gateway.finding.detectors.rule import (
    LONG_NUMBER,
    NUMBER_END,
    NUMBER_START,
    Match,
    Rule,
    cued,
)
from gateway.text.automata import Extent

_NOT_IN_A_LONGER_CODE = r"(?![0-9A-Za-z]|[.-]\d)"
_CN_ID = r"[1-8]\d{5} ?(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01]) ?\d{3}[\dXx]"


def _ssn(match: Match) -> Extent | None:
    area, group, serial = match["value"].split(b"-")
    unissued = area in (b"000", b"666") or group == b"00" or serial == b"0000"
    return None if unissued else match.span("value")


def _cn_id(match: Match) -> Extent | None:
    # stdnum.cn.ric also wants the county in its list, which misses those since merged or renamed.
    from stdnum.iso7064 import mod_11_2

    number = match["value"].replace(b" ", b"").decode().upper()
    return match.span("value") if mod_11_2.is_valid(number) else None


class NationalId(NamedTuple):
    module: str
    """The python-stdnum module that validates it."""
    cue: str
    shape: str
    """How it may be written after a cue."""
    distinctive: str = ""
    """A way of writing it that needs no cue."""

    def rules(self, cls: str) -> list[Rule]:
        patterns = [rf"{cued(self.cue)}(?P<value>{self.shape})\b"]
        if self.distinctive:
            patterns.append(rf"{NUMBER_START}(?P<value>{self.distinctive})\b")
        return [Rule(cls, pattern, self._confirm, _NOT_IN_A_LONGER_CODE) for pattern in patterns]

    def _confirm(self, match: Match) -> Extent | None:
        valid = import_module(f"stdnum.{self.module}").is_valid(match["value"].decode())
        return match.span("value") if valid else None


def _digits(count: int) -> str:
    return rf"\d(?:[ .-]?\d){{{count - 1}}}"


_PAN = r"[A-Z]{5}\d{4}[A-Z]"
_DNI = r"\d{8}-?[A-Z]"
_NIE = r"[XYZ]-?\d{7}-?[A-Z]"
_CURP = r"[A-Z]{4}\d{6}[HM][A-Z]{5}[0-9A-Z]\d"
_FISCAL_CODE = r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]"
_HETU = r"\d{6}[-+A]\d{3}[0-9A-Y]"

NATIONAL_IDS = {
    "au_tfn": NationalId("au.tfn", r"\btfn|tax file", _digits(9)),
    "be_nn": NationalId(
        "be.nn",
        r"\bniss|\binsz|rijksregister(?:nummer)?",
        _digits(11),
        r"(?:\d\d\.){2}\d\d-\d{3}\.\d\d",
    ),
    "br_cpf": NationalId("br.cpf", r"\bcpf", _digits(11), r"\d{3}\.\d{3}\.\d{3}-\d\d"),
    "ca_sin": NationalId(
        "ca.sin", r"\bsin|\bnas|social insurance", _digits(9), r"\d{3}-\d{3}-\d{3}"
    ),
    "ch_ahv": NationalId("ch.ssn", r"\bahv|\bavs", _digits(13), r"756\.\d{4}\.\d{4}\.\d\d"),
    "de_idnr": NationalId("de.idnr", r"\bidnr|steuer.?id|identifikationsnummer", _digits(11)),
    "es_dni": NationalId("es.dni", r"\bdni|\bnif", f"(?i:{_DNI})", _DNI),
    "es_nie": NationalId("es.nie", r"\bnie|\bnif", f"(?i:{_NIE})", _NIE),
    "fi_hetu": NationalId("fi.hetu", r"\bhetu|henkilötunnus", f"(?i:{_HETU})", _HETU),
    "fr_nir": NationalId(
        "fr.nir",
        r"\bnir|\binsee|sécurité sociale",
        _digits(15),
        r"[12](?: \d\d){3}(?: \d{3}){2} \d\d",
    ),
    "gb_nhs": NationalId("gb.nhs", r"\bnhs", _digits(10), r"\d{3} \d{3} \d{4}"),
    "il_id": NationalId("il.idnr", r"teudat zehut|\bid|תעודת זהות", _digits(9)),
    "in_aadhaar": NationalId(
        "in_.aadhaar", r"aadhaa?r(?: card)?|\buid|आधार", _digits(12), r"[2-9]\d{3} \d{4} \d{4}"
    ),
    "in_pan": NationalId("in_.pan", r"\bpan(?: card)?", f"(?i:{_PAN})", _PAN),
    "it_codice_fiscale": NationalId(
        "it.codicefiscale", r"codice.fiscale|\bcf", f"(?i:{_FISCAL_CODE})", _FISCAL_CODE
    ),
    "jp_my_number": NationalId("jp.in_", "my.?number|マイナンバー|個人番号", _digits(12)),
    "kr_rrn": NationalId("kr.rrn", r"\brrn|주민(?:등록)?번호", _digits(13), r"\d{6}-[1-8]\d{6}"),
    "mx_curp": NationalId("mx.curp", r"\bcurp", f"(?i:{_CURP})", _CURP),
    "nl_bsn": NationalId("nl.bsn", r"\bbsn|burgerservicenummer", _digits(9), r"\d{4}\.\d\d\.\d{3}"),
    "no_fnr": NationalId("no.fodselsnummer", r"\bfnr|fødselsnummer", _digits(11)),
    "pl_pesel": NationalId("pl.pesel", r"\bpesel", _digits(11)),
    "se_personnummer": NationalId(
        "se.personnummer", "personnummer", r"(?:\d\d)?\d{6}[-+]?\d{4}", r"(?:\d\d)?\d{6}-\d{4}"
    ),
    "tr_kimlik": NationalId("tr.tckimlik", r"kimlik|\btckn", _digits(11)),
    "us_itin": NationalId("us.itin", r"\bitin", r"9\d\d-?\d\d-?\d{4}", r"9\d\d-\d\d-\d{4}"),
    "za_id": NationalId("za.idnr", r"\bid|identity", _digits(13)),
}

_rule = partial(Rule, gate=LONG_NUMBER)

RULES = (
    _rule(
        "ssn",
        r"(?:^|[^0-9A-Za-z-]|(?:^|[^0-9A-Za-z])-)(?P<value>[0-8]\d\d-\d\d-\d{4})\b",
        _ssn,
        then=_NOT_IN_A_LONGER_CODE,
    ),
    _rule(
        "ssn",
        cued(r"ssn|social[ _-]?security|\bss#|社会安全")
        + r"(?P<value>\d{3}[ .-]?\d\d[ .-]?\d{4})\b",
        then=_NOT_IN_A_LONGER_CODE,
    ),
    _rule("cn_id", rf"{NUMBER_START}(?P<value>{_CN_ID})(?:\b|_)", _cn_id),
    # After a cue, a mistyped check digit or the old 15-digit form still identifies someone.
    _rule(
        "cn_id",
        cued("身份证|身份證|身分證|公民身份|id[ _-]?card")
        + rf"(?P<value>{_CN_ID}|[1-8]\d{{14}})\b",
        then=NUMBER_END,
    ),
    *(rule for cls, national_id in NATIONAL_IDS.items() for rule in national_id.rules(cls)),
)
