"""Changing a policy's text, and keeping its comments, its order and its `${...}` as they are."""

import io
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from gateway.authoring.quoting import yaml_text

_NOTE = re.compile(r"^( *)(.*?) +# <note (\d+)>$", re.MULTILINE)


class PolicyFile:
    def __init__(self, text: str) -> None:
        self._yaml = YAML()
        self._yaml.preserve_quotes, self._yaml.width = True, 1 << 20
        self._yaml.indent(mapping=2, sequence=4, offset=2)
        loaded = self._yaml.load(text := text.replace("\r\n", "\n"))
        self._comments = "" if loaded or not text.strip() else text.rstrip() + "\n"
        self._root: CommentedMap = loaded or CommentedMap()
        self._copies: list[CommentedMap] = []
        self._notes: list[tuple[str, str, bool]] = []

    def has(self, *keys: str) -> bool:
        node: Any = self._root
        for key in keys:
            node = node.get(key) if isinstance(node, dict) else None
        return node is not None

    def put(
        self,
        keys: tuple[str, ...],
        value: Any,
        note: str,
        warning: str = "",
        *,
        is_off: bool = False,
    ) -> None:
        """The note goes after the line, and the warning above. A line that is off is a comment."""
        parent = self._root
        parent.fa.set_block_style()
        for key in keys[:-1]:
            inner = parent.get(key)
            if not self._is_own(parent, key):
                members = inner.items() if isinstance(inner, dict) else ()
                inner = parent[_text(key)] = CommentedMap(members)
                self._copies.append(inner)
            inner.fa.set_block_style()
            parent = inner
        trailing = parent.ca.items.pop(keys[-1], [None] * 3)[2]
        parent[_text(keys[-1])] = _inline(value)
        parent.yaml_add_eol_comment(f"<note {len(self._notes)}>", keys[-1], 0)
        if trailing:  # with the blank lines and comments that stood above the next key
            parent.ca.items[keys[-1]][2].value += "\n" + trailing.value.partition("\n")[2]
        self._notes.append((note, warning, is_off))

    def text(self) -> str:
        def noted(line: re.Match[str]) -> str:
            note, warning, is_off = self._notes[int(line[3])]
            above = f"{line[1]}# WARNING: {warning}.\n" if warning else ""
            return f"{above}{line[1]}{'# ' * is_off}{line[2]}  # {note}"

        written = io.StringIO()
        if self._root:
            self._yaml.dump(self._root, written)
        return self._comments + _NOTE.sub(noted, written.getvalue())

    def _is_own(self, parent: CommentedMap, key: str) -> bool:
        """What an anchor shares must be copied, or a change would reach each place that uses it."""
        inner = parent.get(key)
        if any(inner is copy for copy in self._copies):
            return True
        is_written_here = key in dict(parent.non_merged_items())
        if not is_written_here or any(parent is copy for copy in self._copies):
            return False
        return isinstance(inner, CommentedMap) and not (inner.anchor.value or inner.merge)


def _inline(value: Any) -> Any:
    node: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        node = CommentedMap((_text(key), _inline(inner)) for key, inner in value.items())
    elif isinstance(value, list | tuple):
        node = CommentedSeq(map(_inline, value))
    else:
        return _text(value) if isinstance(value, str) else value
    node.fa.set_flow_style()
    return node


def _text(text: str) -> str:
    return text if yaml_text(text) == text else DoubleQuotedScalarString(text)
