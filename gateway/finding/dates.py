"""A date with no time of day, as people write it in the languages that have a table."""

import re

_MONTHS = """
    jan feb mar apr may jun jul aug sep oct nov dec mär mai okt dez fév avr juin juil aoû déc ene
    abr ago dic fev set out gen mag giu lug ott maa mrt mei янв фев мар апр ма июн июл авг сен окт
    ноя дек
""".split()
_MONTH = rf"(?:{'|'.join(_MONTHS)})[^\W\d_]{{0,7}}\.?"
_DAY = r"[0-3]?\d(?:st|nd|rd|th|er|\.)?"
_YEAR = r"(?:1[89]|2[01])\d\d"
DATE = re.compile(
    rf"""(?: {_YEAR}[-/.][01]?\d(?:[-/.][0-3]?\d)?
           | [0-3]?\d[-/.][0-3]?\d[-/.](?:{_YEAR}|\d\d)
           | (?:(?:{_YEAR}|[昭平令][和成]\d\d?)\s?年\s?)?[01]?\d\s?月(?:\s?[0-3]?\d\s?[日号])?
           | {_DAY}[ -]?(?:of\ |de\ )?{_MONTH}(?:,?[ -]?(?:del?\ )?{_YEAR}|-\d\d|(?<!\.))
           | {_MONTH}\ (?:{_YEAR}|(?:the\ )?{_DAY}(?:,?\ {_YEAR}|(?<!\.)))
         )(?:[T ]00:00(?::00(?:\.0+)?)?(?:Z|\+00:00)?)?(?!\d)""",
    re.VERBOSE | re.IGNORECASE,
)
