"""A commented policy from samples. It names fields and tools, and never quotes a value."""

import re
from collections import defaultdict
from collections.abc import Iterator

from gateway.authoring.quoting import counted, yaml_list, yaml_tools
from gateway.authoring.samples import Field, Samples
from gateway.authoring.sandbox import Sandbox
from gateway.authoring.vocabulary import (
    ALSO_FOUND_AS,
    NEVER_PASSED_ON,
    class_named_by,
    unusual_words,
    words_of,
)
from gateway.core.values import Plaintext, learned_reach
from gateway.engine.rules import Guard
from gateway.policy.model import BUILT_IN, PEOPLE, Path, loose_key

_HEAD = """\
# A draft, from the names and contents of the fields in your samples. Read it before you use it:
# it cannot know what is confidential in your business. Then try it on a sample:
#   gateway preview --policy policy.yaml SAMPLE
#
# mode: token   the model sees [[p:class:id]], and a bound argument gets the value
# mode: hidden  the model sees [hidden], and there is no way back
"""
_FIELD_NAME = re.compile(r"[^\W\d_][\w ()/'-]{0,47}(?:\.[^\W\d][\w -]{0,47}){0,3}|_\w{1,47}")
_MOST_VALUES_A_FIELD = 1000


class Draft:
    def __init__(self, guard: Guard, samples: Samples) -> None:
        self._samples = samples
        self._context = Sandbox(guard).context
        self._words_in_values: set[str] = set()
        self._left_out = 0
        for seen in (*samples.by_name.values(), *samples.by_content.values()):
            self._learn(seen)
        self._fields = self._chosen_fields()
        self._bindings = {
            tool: bound for tool in samples.arguments if (bound := self._proposed_bindings(tool))
        }

    def lines(self) -> Iterator[str]:
        yield _HEAD
        yield from self._classes()
        if self._left_out:
            yield (
                f"\n# Left out: {counted(self._left_out, 'key')} that looked sensitive, but may be"
                " data (a person's name, say)\n# or cannot be written as a field. Declare the"
                " object that holds them, or add them yourself."
            )
        yield "\n# On without being listed: " + ", ".join(BUILT_IN[: -len(PEOPLE)]) + ","
        yield "# " + ", ".join(PEOPLE) + "."
        if detected := self._samples.detected:
            found = ", ".join(f"{cls} ({count:,})" for cls, count in sorted(detected.items()))
            yield f"# Elsewhere in the samples they found: {found}."
        yield from self._tools()

    def _learn(self, seen: Field) -> None:
        for number, value in enumerate(seen.values):
            self._words_in_values.update(words_of(value))
            if number < _MOST_VALUES_A_FIELD and any(map(str.isdigit, value)):
                self._context.session.hold(Plaintext("credential", value), learned_reach(value))

    def _chosen_fields(self) -> dict[str, list[str]]:
        fields: dict[str, list[str]] = defaultdict(list)
        taken = set()
        for by_name, found in ((True, self._samples.by_name), (False, self._samples.by_content)):
            for (cls, key), seen in found.items():
                if loose_key(key) in taken:
                    continue
                taken.add(loose_key(key))
                if by_name and self._is_field_name(key, seen):
                    fields[cls].append(key)
                elif by_name:
                    self._left_out += 1
                elif not unusual_words(key) and self._is_field_name(key, seen):
                    fields[cls].append(key)
        return fields

    def _is_field_name(self, key: str, seen: Field) -> bool:
        """Keys can be data, as in `{"Ann Lee salary": 1}`. A field's name recurs, or is plain."""
        unusual = unusual_words(key)
        if not _FIELD_NAME.fullmatch(key) or re.search(r"\d{3}", key):
            return False
        if self._words_in_values.intersection(unusual) or self._holds_value(key):
            return False
        return seen.records > 1 or len(unusual) <= (0 if re.search(r"[ .']", key) else 1)

    def _holds_value(self, name: str) -> bool:
        return bool(self._context.hits(self._context.scanner.read(name)))

    def _proposed_bindings(self, tool: str) -> dict[str, str]:
        by_key = {loose_key(key): cls for cls, keys in self._fields.items() for key in keys}

        def class_of(path: Path) -> str:
            names = (by_key.get(loose_key(key)) or class_named_by(key) for key in reversed(path))
            return next(filter(None, names), self._samples.inner_keys.get(path[-1], ""))

        def bound_to(path: Path) -> str:
            cls = class_of(path)
            return cls if cls in self._fields else ALSO_FOUND_AS.get(cls, cls)

        return {
            ".".join(path): bound_to(path)
            for path in self._samples.arguments[tool]
            if bound_to(path) in (*self._fields, *BUILT_IN)
            and all(re.fullmatch(r"[\w -]+", key) and not self._holds_value(key) for key in path)
            and self._context.safe_name(tool) != "*"
        }

    def _classes(self) -> Iterator[str]:
        bound = {cls for bindings in self._bindings.values() for cls in bindings.values()}
        yield "classes:"
        if not self._fields:
            yield "  # No field looked sensitive. Declare your own like this:"
            yield "  # account: {fields: [accountNumber], mode: token}"
        for cls, keys in sorted(self._fields.items()):
            yield f"  {cls}:"
            if "name" in map(loose_key, keys):
                yield "    # `name` matches a product's too. A parent narrows it: customer.name"
            yield f"    fields: {yaml_list(keys)}"
            if cls in PEOPLE or cls not in BUILT_IN:
                hidden = cls in NEVER_PASSED_ON and cls not in bound
                yield f"    mode: {'hidden' if hidden else 'token'}"

    def _tools(self) -> Iterator[str]:
        yield "\n# A call that holds a token is refused unless a binding allows it."
        if not self._bindings:
            yield "# Run your agent, then `gateway suggest` prints the bindings that it lacked."
            return
        yield "# These fit the tools' schemas. Uncomment those that a tool really needs."
        bindings = {
            tool: {path: _with_built_in(cls) for path, cls in bound.items()}
            for tool, bound in self._bindings.items()
        }
        yield from (f"# {line}" for line in yaml_tools(bindings))


def _with_built_in(cls: str) -> str:
    return yaml_list([cls, ALSO_FOUND_AS[cls]]) if cls in ALSO_FOUND_AS else cls
