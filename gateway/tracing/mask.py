"""Any of an application's objects as a trace may hold it. What cannot be protected is withheld."""

import dataclasses
import inspect
import json
import logging
import math
import re
from collections.abc import Mapping
from datetime import date
from threading import Lock
from typing import Any, Protocol

WITHHELD = "[withheld: the gateway could not protect this]"
_FILE = "[file withheld]"
_DATA_URL = re.compile(r"data:[^,\"]{0,200};base64,[\w+/=%-]*", re.IGNORECASE)
_BASE64 = re.compile(r"[A-Za-z0-9+/]{256,}={0,2}")
_TOKEN = re.compile(r"\[\[p:\w+:\w{12}\]\]")
_MOST_RECENT = 500

log = logging.getLogger("gateway")


class Protector(Protocol):
    def protect(self, data: Any, /) -> Any: ...


class Mask:
    def __init__(self, session: Protector) -> None:
        if inspect.iscoroutinefunction(session.protect):
            raise TypeError("A tracing hook cannot wait. Give a Session, not an AsyncSession.")
        self._session = session
        self._recent: list[str] = []
        """Tokens of earlier steps. In the default session a value such as a first name is looked
        for only in its own conversation, and data that carries its token is of that one."""
        self._lock = Lock()

    def __call__(self, data: object) -> Any:
        try:
            shown = self._session.protect([" ".join(self._recent), _as_json(data)])[1]
        except Exception as error:  # its text may quote the data
            reason = getattr(error, "code", type(error).__name__)
            log.warning("Part of a trace is withheld, since it could not be protected: %s.", reason)
            return WITHHELD
        with self._lock:
            tokens = [*_TOKEN.findall(json.dumps(shown)), *self._recent]
            self._recent = list(dict.fromkeys(tokens))[:_MOST_RECENT]
        return shown


def _as_json(data: object) -> Any:
    """Objects keep their fields' names, by which a policy declares values."""
    if isinstance(data, str):
        return _FILE if _BASE64.fullmatch(data) else _DATA_URL.sub(_FILE, data)
    if data is None or isinstance(data, int) or (isinstance(data, float) and math.isfinite(data)):
        return data
    if isinstance(data, Mapping):
        return {str(key): _as_json(member) for key, member in data.items()}
    if isinstance(data, tuple) and hasattr(data, "_asdict"):
        return _as_json(data._asdict())
    if isinstance(data, list | tuple | set | frozenset):
        return list(map(_as_json, data))
    if isinstance(data, bytes | bytearray | memoryview):
        return _FILE
    if not isinstance(data, type):
        if hasattr(data, "model_dump"):
            return _as_json(data.model_dump())
        if dataclasses.is_dataclass(data):
            return {f.name: _as_json(getattr(data, f.name)) for f in dataclasses.fields(data)}
    return data.isoformat() if isinstance(data, date) else _as_json(str(data))
