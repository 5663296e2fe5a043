"""A binding's `when`, judged on the arguments as the tool would get them."""

import re
from fnmatch import fnmatchcase

from gateway.core.shapes import DATA
from gateway.core.tree import leaves_of, text_of
from gateway.policy.rules import Binding, Condition, loose_key, path_matches
from gateway.text.exact_json import Json

# URL parsers disagree on user names, backslashes and control characters, so none is accepted.
_PLAIN_URL = re.compile(
    r"https?://([a-z0-9.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?(?:[/?#][^\x00-\x1f\\]*)?",
    re.IGNORECASE | re.ASCII,
)
# Mail servers may pass on what has `%`, `!` or quotes before its `@`.
_MAILBOX = r"[\w.+'=-]++@([A-Za-z0-9.-]++)"
_ADDRESS = re.compile(rf" *+{_MAILBOX} *|[\w .'-]*+<{_MAILBOX}> *")


def unmet(binding: Binding, arguments: Json) -> str | None:
    """The path of the first condition that fails. An argument that is missing fails."""
    if not binding.when:
        return None
    leaves = [leaf for leaf in leaves_of(arguments, DATA) if not leaf.is_key]
    for path, condition in binding.when.items():
        # Some decoders take `URL` for `url`, so every leaf that could be the argument counts.
        pattern = ".".join(map(loose_key, path.split("."))) + ".**"
        near = [leaf for leaf in leaves if path_matches(pattern, tuple(map(loose_key, leaf.keys)))]
        if not near or not all(
            path_matches(path, leaf.keys) and _meets(leaf.value, condition) for leaf in near
        ):
            return path
    return None


def _meets(value: Json, condition: Condition) -> bool:
    equals = condition.equals
    accepted = equals if isinstance(equals, list | tuple) else [equals]
    if equals is not None and text_of(value) not in map(text_of, accepted):
        return False
    if condition.domain:
        addresses = [_ADDRESS.fullmatch(each) for each in re.split("[,;]", text_of(value))]
        domains = [(found[1] or found[2]).lower() if found else "" for found in addresses]
        if not all(
            d and any(fnmatchcase(d, ok.lower()) for ok in condition.domain) for d in domains
        ):
            return False
    if not condition.host:
        return True
    url = _PLAIN_URL.fullmatch(value) if isinstance(value, str) else None
    if url is None:
        return False
    host = url[1].lower()
    names = (host, host.strip("[]"), host + (url[2] or ""))
    return any(fnmatchcase(name, allowed.lower()) for name in names for allowed in condition.host)
