"""A policy's YAML as plain data that remembers its lines.

Every scalar stays the text that was typed, so `0123` and `no` survive where a string is wanted.
The model turns text into a number or a switch where it wants one.
"""

import os
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import orjson
import yaml

from gateway.errors import SetupError

Place = tuple[str | int, ...]

MAX_DEPTH = 32
MAX_ENTRIES = 500_000
MAX_FILE_BYTES = 64 << 10
_YAML_TAG = "tag:yaml.org,2002:"
_VARIABLE = re.compile(r"\$(\$?)\{([^{}]*)\}")
_ODD_SPACE = re.compile(r"^ *(?:-|[\w.*-]+:)?[\xa0\u3000]", re.MULTILINE)
_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class Problem(NamedTuple):
    place: Place
    message: str


def suggest(name: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    if close := get_close_matches(name.lower(), choices, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"Choose from: {', '.join(choices)}." if choices else "There is none to choose from."


class Document:
    def __init__(self, text: str, origin: str, folder: Path = Path()) -> None:
        self._origin = origin
        self._folder = folder
        self.files: list[str] = []
        """Those that `${file:...}` names."""
        self._lines: dict[Place, int] = {}
        self.expanded: dict[Place, tuple[str, str]] = {}
        """Each text that names a variable: what it became, and how it was typed."""
        self._entries = 0
        root = self._compose(text)
        self.data = None if root is None else self._read(root, ())

    def error(self, problems: Iterable[Problem]) -> SetupError:
        ordered = sorted(problems, key=lambda problem: self._line(problem.place))
        return SetupError("\n".join(dict.fromkeys(map(self._describe, ordered))))

    def _describe(self, problem: Problem) -> str:
        message = problem.message
        for place, (expanded, typed) in self.expanded.items():
            if all(own == other for own, other in zip(place, problem.place, strict=False)):
                message = message.replace(f"`{expanded}`", f"`{typed}`")
        return f"{self._origin}:{self._line(problem.place)}: {message}"

    def _line(self, place: Place) -> int:
        while place and place not in self._lines:
            place = place[:-1]
        return self._lines.get(place, 1)

    def _error_at(self, node: yaml.Node, message: str) -> SetupError:
        return SetupError(f"{self._origin}:{node.start_mark.line + 1}: {message}")

    def _compose(self, text: str) -> yaml.Node | None:
        if odd := _ODD_SPACE.search(text):
            line = text.count("\n", 0, odd.end()) + 1
            raise SetupError(
                f"{self._origin}:{line}: has a non-breaking or wide space where YAML needs a plain "
                "one. Retype the indentation and the space after the key."
            )
        try:
            root: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            raise SetupError(f"{self._origin}:{_syntax_problem(error)}") from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise SetupError(
                f"{self._origin}:{line}: has a control character. Remove it, and save as UTF-8."
            ) from None
        except RecursionError:
            raise SetupError(f"{self._origin}:1: nested past {MAX_DEPTH} levels.") from None
        return root

    def _count(self, node: yaml.Node, depth: int) -> None:
        """Aliases can make a short file endless."""
        self._entries += 1
        if depth > MAX_DEPTH:
            raise self._error_at(node, f"nested past {MAX_DEPTH} levels. Does it hold itself?")
        if self._entries > MAX_ENTRIES:
            raise self._error_at(
                node, f"has over {MAX_ENTRIES:,} entries. Put long lists in a `values_file`."
            )

    def _read(self, node: yaml.Node, place: Place) -> Any:
        self._count(node, len(place))
        self._lines.setdefault(place, node.start_mark.line + 1)
        if not node.tag.startswith(_YAML_TAG):
            raise self._error_at(node, "a value starts with `!`. Put it in single quotes.")
        if isinstance(node, yaml.SequenceNode):
            return [self._read(item, (*place, at)) for at, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            pairs = {key.value: (key, value) for key, value in self._pairs(node, len(place))}
            for name, (key, _) in pairs.items():
                self._lines[*place, name] = key.start_mark.line + 1
            return {name: self._read(value, (*place, name)) for name, (_, value) in pairs.items()}
        return self._scalar(node, place)

    def _pairs(self, node: yaml.Node, depth: int) -> Iterator[tuple[yaml.Node, yaml.Node]]:
        """What `<<` merges in comes first, so that the mapping's own keys win."""
        self._count(node, depth)
        if not isinstance(node, yaml.MappingNode):
            raise self._error_at(node, "`<<` takes a mapping, or a list of mappings.")
        self._check_keys(node)
        for key, value in node.value:
            if key.tag == _YAML_TAG + "merge":
                sources = value.value if isinstance(value, yaml.SequenceNode) else [value]
                for source in reversed(sources):
                    yield from self._pairs(source, depth + 1)
        yield from (pair for pair in node.value if pair[0].tag != _YAML_TAG + "merge")

    def _check_keys(self, node: yaml.MappingNode) -> None:
        seen: dict[str, int] = {}
        for key, value in node.value:
            self._count(key, 0)
            if not isinstance(key, yaml.ScalarNode):
                raise self._error_at(key, "a key must be text. Put it in single quotes.")
            if key.value in seen:
                # With nothing after it, a key may be a value that lost its brackets.
                name = f"the key `{key.value}`" if value.value else "a key"
                raise self._error_at(
                    key, f"{name} is repeated from line {seen[key.value]}. Merge the two."
                )
            seen[key.value] = key.start_mark.line + 1

    def _scalar(self, node: yaml.Node, place: Place) -> Any:
        kind = node.tag.removeprefix(_YAML_TAG)
        is_value = bool(place) and (isinstance(place[-1], int) or place[-1] == "values")
        if kind == "null" and not (is_value and node.value):
            return None
        if kind in ("int", "float", "bool") and _is_argument(place):
            return _json_or_text(node.value)
        text = _VARIABLE.sub(lambda match: self._variable(match, node, place), node.value)
        if text != node.value:
            self.expanded[place] = (text, node.value)
        return text

    def _variable(self, match: re.Match[str], node: yaml.Node, place: Place) -> str:
        escaped, name = match.groups()
        if escaped:
            return match[0][1:]
        if name.startswith("file:"):
            path = self._folder / os.path.expanduser(name.removeprefix("file:").strip())
            self.files.append(str(path))
            try:
                return _content_of(path, one_line="env" not in place)
            except ValueError as problem:
                raise self._error_at(node, f"cannot use the file {path}: {problem}.") from None
        if not _VARIABLE_NAME.fullmatch(name):
            raise self._error_at(
                node,
                "`${...}` takes a variable's name alone, or `file:` and a path. "
                "Write `$${` for the text `${`.",
            )
        if not (value := os.environ.get(name)):
            raise self._error_at(
                node, f"the environment variable {name} is unset or empty. Set it."
            )
        return value


def _content_of(path: Path, *, one_line: bool) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
        text = raw.decode("utf-8-sig").strip()
    except OSError as error:
        raise ValueError(error.strerror) from None
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None
    if not text or len(raw) > MAX_FILE_BYTES:
        raise ValueError(f"it is over {MAX_FILE_BYTES >> 10} KiB" if text else "it is empty")
    if one_line and not text.isprintable():
        raise ValueError("it must hold one line of UTF-8 text. Put a list in a `values_file`")
    return text


def _is_argument(place: Place) -> bool:
    in_case = place[:1] == ("tests",) and place[2:3] in (("arguments",), ("state",))
    return in_case or ("when" in place and "equals" in place)


def _json_or_text(typed: str) -> Any:
    """What stands for a tool's argument is typed as JSON would type it."""
    try:
        return orjson.loads(typed.lower())
    except orjson.JSONDecodeError:
        return typed


def _syntax_problem(error: yaml.MarkedYAMLError) -> str:
    """The parser's own message quotes the file, which may hold values."""
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    problem = error.problem or ""
    if "'\\t'" in problem:
        return f"{line}: YAML does not allow a tab here. Use spaces."
    if "'`'" in problem:
        return f"{line}: starts with a backtick. Remove the Markdown fence, or quote the text."
    if "another document" in problem:
        return f"{line}: a policy is one YAML document. Remove this `---`."
    if "escape" in problem:
        return f"{line}: a backslash in double quotes starts an escape. Use single quotes."
    context = f" {error.context}" if error.context and error.context.startswith("while") else ""
    if context and error.context_mark and error.context_mark.line + 1 != line:
        context += f" that starts on line {error.context_mark.line + 1}"
    return (
        f"{line}: not valid YAML{context}. Check the indentation and "
        "brackets, and put single quotes around text that has `: `, `*`, `@`, `{` or `[` in it."
    )
