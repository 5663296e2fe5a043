"""Values whose cue is not beside them: it is a column's heading, the key of parsed JSON, or
far off in the same line or record."""

import re
from collections.abc import Container
from functools import lru_cache

from gateway.finding import named
from gateway.finding.detectors import CONTEXT, DISTANT_PREFILTERS, Detectors, Gated
from gateway.finding.fields import FieldFinder
from gateway.text.offsets import Span
from gateway.text.views import View
from gateway.work.once import loaded_once

_HEADINGS = {
    "phone": "phone|phones|phone number|phone numbers|phone no|telephone|tel|mobile|mobile number"
    "|mobile phone|cell phone|home phone|work phone|contact number|fax|电话|联系电话|手机|手机号"
    "|telefon|telefonnummer|rufnummer|handy|mobil|telefoon|telefoonnummer|mobiel|téléphone|portable"
    "|teléfono|telefono|móvil|celular|telefone|cellulare|телефон|Телефон|電話|電話番号|携帯|전화번호",
    "ssn": "ssn|social security number",
    "password": "password|passwd|pwd|passwort|kennwort|wachtwoord|mot de passe|contraseña|senha"
    "|пароль|Пароль|密码|パスワード|비밀번호",
    "secret": "secret|api key|token|access token|client secret|secret key|secret access key",
}
_CUE_BY_HEADING = {name: cue for cue, names in _HEADINGS.items() for name in names.split("|")}
_ANY_HEADING = "|".join(_CUE_BY_HEADING).replace(" ", "[ _-]?")
# A heading has a cell to itself. In a sentence, a word and a space come before it.
_CELL_START = r"(?:^|[^0-9A-Za-z ] ?|[\d ] )"
_COLUMN_PREFILTER = (
    rf"""{_CELL_START}(?i:{_ANY_HEADING})["'*]* ?(?:[,;|\t]|，|；|\]|\xe2\x94|</t)"""
    rf"""|(?:^|[^0-9A-Za-z])(?i:{_ANY_HEADING})(?:["'*]* ?[\r\n]|  )"""
    r"""|(?i:phones?|numbers)["']?: ?[\[\r\n]"""
).encode()
PREFILTERS = (Gated(_COLUMN_PREFILTER, b""), *named.PREFILTERS, *DISTANT_PREFILTERS)
"""`Headed.find` is told which of these match in a text, by a bit for each."""
_HAS_COLUMNS, _HAS_NAMES_AND_LABELS = 1, 2 | 4
_FIRST_DISTANT = len(PREFILTERS) - len(DISTANT_PREFILTERS)

_ENDS_A_HEADING = r"""["'*`]*+(?: ?[,;，；|\t\r\n\])│┃┆\\]| ?</t|  |: ?[\[\r\n\\])"""
_AFTER_LABEL = re.compile(r"""[:=>] ?["']?\Z(?<![dh]>)""")
_MAX_VALUE = 4096
_KEYS_REMEMBERED = 4096
_columns = loaded_once(lambda: FieldFinder(_CUE_BY_HEADING, _ENDS_A_HEADING))


class Headed:
    """Puts the cue in front of a value, and lets the detectors judge the two."""

    def __init__(self, detectors: Detectors) -> None:
        self._detectors = detectors
        self._is_cue = lru_cache(_KEYS_REMEMBERED)(lambda key: detectors.is_cue(f"{key}: "))

    def under_key(self, key: str, text: str) -> list[Span]:
        """The value that `text` is, given that it is all that `key` holds."""
        if not self._is_cue(key[-CONTEXT:]):
            return []
        return self._judged(f'{key}: "', text, '"', 0, len(text))

    def rules_out(self, key: str, text: str, span: Span) -> bool:
        """Whether `key` shows that what was found in `text` is a version, and not an address."""
        if span.cls != "ip_address" or span.start:
            return False
        return not self._judged(f'{key}: "', text[: span.end], '"', 0, span.end)

    def find(
        self,
        text: str,
        view: View | None = None,
        found: Container[object] = (),
        prefilter_bits: int = ~0,
    ) -> list[Span]:
        """The values that the detectors cannot find from what is beside them.

        A cell that is among the spans `found` already, with its heading's class, is not judged.
        """
        plain = view.text if view else text
        distant_bits = prefilter_bits >> _FIRST_DISTANT
        spans = self._detectors.find_distant(plain, distant_bits) if distant_bits else []
        has_pairs = prefilter_bits & _HAS_NAMES_AND_LABELS == _HAS_NAMES_AND_LABELS
        for name, start, end in named.named_values(plain) if has_pairs else ():
            spans += (Span(start, end, s.cls) for s in self.under_key(name, plain[start:end]))
        if view:
            spans = [Span(*view.raw_span(start, end), cls) for start, end, cls in spans]
        return spans + self._under_headings(text, found) if prefilter_bits & _HAS_COLUMNS else spans

    def _under_headings(self, text: str, found: Container[object]) -> list[Span]:
        """The values in columns and lists. One that follows its label is the detectors' own."""
        return [
            span
            for cell in _columns().find(text)
            if (cell.start, cell.end, cell.cls) not in found
            and not _AFTER_LABEL.search(text, max(0, cell.start - 3), cell.start)
            for span in self._judged(f"{cell.cls}: ", cell.value, "\n", cell.start, cell.end)
        ]

    def _judged(self, before: str, value: str, after: str, start: int, end: int) -> list[Span]:
        spans = self._detectors.find(before + value + after) if len(value) <= _MAX_VALUE else []
        whole = len(before), len(before) + len(value)
        return [Span(start, end, span.cls) for span in spans if span[:2] == whole]
