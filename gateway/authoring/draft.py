"""A commented policy from samples. It names fields and tools, and never quotes a value."""

import re
from collections import defaultdict
from collections.abc import Iterator

from gateway.authoring.arguments import Argument
from gateway.authoring.policy_file import PolicyFile
from gateway.authoring.quoting import counted, yaml_list
from gateway.authoring.risks import binding_warning
from gateway.authoring.samples import Field, Samples
from gateway.authoring.sandbox import Sandbox
from gateway.authoring.vocabulary import (
    ALSO_FOUND_AS,
    EVERYDAY_CLASSES,
    NEVER_PASSED_ON,
    class_named_by,
    unusual_words,
    words_of,
)
from gateway.core.stand_ins import TOKEN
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
# reveal: true  the people who read a reply get the value. Without it they see the token
#
# To learn what live traffic needs, serve this for a while with the next line uncommented. Nothing
# is protected meanwhile. `gateway suggest` then prints it with every binding and `reveal`.
# enforce: false
"""
_REVEALS = "  # if those who read the replies may see these"
_FIELD_NAME = re.compile(r"[^\W\d_][\w ()/'-]{0,47}(?:\.[^\W\d][\w -]{0,47}){0,3}|_\w{1,47}")
_MOST_VALUES_A_FIELD = 1000
_MOST_RECORDS_TRIED = 200


class Draft:
    def __init__(self, guard: Guard, samples: Samples) -> None:
        self._samples = samples
        self._guard = guard
        self._context = Sandbox(guard).context
        self._words_in_values: set[str] = set()
        self._left_out = 0
        for seen in (*samples.by_name.values(), *samples.by_content.values()):
            self._learn(seen)
        self._needs_no_name_field = self._is_name_found_anyway()
        self._fields = self._chosen_fields()
        self._class_by_key = {loose_key(k): cls for cls, keys in self._fields.items() for k in keys}
        self._bindings = [b for tool in samples.arguments for b in self._proposed_bindings(tool)]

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
        taken = {"name"} if self._needs_no_name_field else set()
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

    def _is_name_found_anyway(self) -> bool:
        """As a field, `name` matches a product's too. `customers.name` misses a row on its own."""
        people = self._samples.named_people
        if not self._samples.names_other_things or not people:
            return False
        for record, name in people[:: len(people) // _MOST_RECORDS_TRIED + 1]:
            shown = Sandbox(self._guard).data(record)
            names = [str(value) for key, value in shown.items() if loose_key(key) == "name"]
            if {*words_of(name)} & {*words_of(TOKEN.sub(" ", " ".join(names)))}:
                return False
        return True

    def _proposed_bindings(self, tool: str) -> Iterator[tuple[Argument, list[str]]]:
        arguments = self._samples.arguments[tool]
        for path, argument in arguments.items():
            is_plain = all(re.fullmatch(r"[\w -]+", k) and not self._holds_value(k) for k in path)
            if is_plain and self._context.safe_name(tool) != "*":
                classes = self._classes_of(argument, list(arguments))
                classes += [ALSO_FOUND_AS[cls] for cls in classes if cls in ALSO_FOUND_AS]
                if in_force := [cls for cls in classes if cls in (*self._fields, *BUILT_IN)]:
                    yield argument, list(dict.fromkeys(in_force))

    def _classes_of(self, argument: Argument, siblings: list[Path]) -> list[str]:
        keys = [key for key in reversed(argument.path) if loose_key(key) != "name"]
        named = (self._class_by_key.get(loose_key(key)) or class_named_by(key) for key in keys)
        if argument.is_written and not class_named_by(argument.path[-1]):
            return [*EVERYDAY_CLASSES, *filter(None, named)]
        cls = next(filter(None, named), self._samples.inner_keys.get(argument.path[-1]))
        return [cls] if cls else argument.classes(siblings)

    def _classes(self) -> Iterator[str]:
        bound = {cls for _, classes in self._bindings for cls in classes}
        yield "classes:"
        if self._needs_no_name_field:
            yield "  # `name` is no field here, since it names other things too. The built-in class"
            yield "  # `person` finds it in a row that has an email address, a phone or the like."
        elif not self._fields:
            yield "  # No field looked sensitive. Declare your own like this:"
            yield "  # account: {fields: [accountNumber], mode: token}"
        for cls, keys in sorted(self._fields.items()):
            yield f"  {cls}:"
            if "name" in map(loose_key, keys):
                yield "    # `name` matches any row's, so also a product's."
            yield f"    fields: {yaml_list(keys)}"
            hidden = cls in NEVER_PASSED_ON and cls not in bound
            if cls in PEOPLE or cls not in BUILT_IN:
                yield f"    mode: {'hidden' if hidden else 'token'}"
            if cls in EVERYDAY_CLASSES:
                yield f"    # reveal: true{_REVEALS}"
        if "person" not in self._fields:
            yield f"  # person: {{reveal: true}}{_REVEALS}"

    def _tools(self) -> Iterator[str]:
        yield "\n# A call that holds a token is refused unless a binding allows it."
        if not self._bindings:
            yield "# Give a request with its tools as a sample, and bindings are drafted too."
            return
        yield "# These are guessed from the tools' schemas. Delete those that a tool does not need."
        file = PolicyFile("")
        for argument, classes in self._bindings:
            path, within, is_off = ".".join(argument.path), argument.within, argument.is_open_ended
            file.put(
                ("tools", argument.tool, "bindings", path),
                {"classes": classes, "within": within} if within else classes,
                "the model writes this" if argument.is_written else "by its name or description",
                binding_warning(argument.tool, path, classes, is_off=is_off),
                is_off=is_off,
            )
        yield file.text().rstrip()
