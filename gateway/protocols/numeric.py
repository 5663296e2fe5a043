"""Replies that are all numbers. They can be large, so they are recognised without being parsed."""

import msgspec


class Strict(msgspec.Struct, forbid_unknown_fields=True):
    """A reply that has these members and no others. `Raw` ones are skipped, not parsed."""


def is_exactly(raw: bytes, form: type[Strict]) -> bool:
    try:
        msgspec.json.decode(raw, type=form)
    except (ValueError, RecursionError):
        return False
    return True
