"""From what traffic needed to the policy that allows it."""

import re
from collections import Counter
from collections.abc import Iterator

from gateway.authoring.needs import Argument, Needs
from gateway.authoring.policy_file import PolicyFile
from gateway.authoring.quoting import counted, yaml_text
from gateway.authoring.risks import binding_warning, is_open_ended, within_named
from gateway.policy.model import BUILT_IN, OPTIONAL_DETECTORS, Policy
from gateway.policy.rules import Binding, ToolRule, binding_for, rule_for

# The guard records `*` for a name that is not safe to log. In a policy that would be a wildcard.
_NO_EXACT_NAME = re.compile(r"[*?\[\]]|^\W|\.\.|\.$|^$")
_ADVICE = {
    "unscannable_content": "See `attachments`, and install the `ocr` extra for pictures",
    "request_too_large": "See `limits`",
}


class Suggestion:
    def __init__(self, needs: Needs, policy: Policy | None, text: str, *, is_clients: bool) -> None:
        """`text` is the file to add to, and `policy` all that is in force with it, if known."""
        self._needs = needs
        self._policy = policy
        self._file = PolicyFile(text)
        self._is_clients = is_clients
        self._left = needs.others.copy()
        self._changed = False
        self._made_tokens: set[str] = set()
        self._undefined: set[str] = set()
        if needs.observed_records:
            self._enforce()
        for argument, counts in needs.bindings.items():
            self._bind(argument, counts)
        self._reveal()

    def lines(self) -> Iterator[str]:
        needs = self._needs
        yield f"# From {counted(needs.records, 'audit record')}. Nothing has been applied."
        if needs.unreadable:
            yield f"# Skipped: {counted(needs.unreadable, 'line')} that could not be read."
        if self._undefined:
            names = ", ".join(map(yaml_text, sorted(self._undefined)))
            yield f"# Only your policy defines {names}. Give it as --policy."
        if self._changed:
            yield "# Traffic can hold an attack. Keep only the bindings that a tool needs."
        else:
            yield "# No call lacks a binding."
        yield self._file.text().rstrip()
        if self._left:
            yield "\n# Refusals that a binding alone would not lift:"
        for (tool, reason), count in self._left.most_common():
            yield f"#   {yaml_text(tool)}: {yaml_text(reason)}, {counted(count, 'call')}"
        for code, count in needs.refusals.most_common():
            if code != "credential_in_prompt":
                advice = _ADVICE.get(code, "See the audit log")
                requests = counted(count, "request")
                yield f"# Enforcing would refuse {requests} as {yaml_text(code)}. {advice}."

    def _enforce(self) -> None:
        policy, file = self._policy, self._file
        if policy and not policy.enforce:
            file.put(("enforce",), True, "was observing")
        for name, rule in policy.classes.items() if policy else ():
            if rule.enforce is False:
                file.put(("classes", name, "enforce"), True, "was observing")
        for name, client in policy.clients.items() if policy and not self._is_clients else ():
            if client.enforce is False and not client.policy:
                file.put(("clients", name, "enforce"), True, "was observing")
        if count := self._needs.refusals["credential_in_prompt"]:
            note = f"{counted(count, 'prompt')} held a key, which this replaces and does not refuse"
            file.put(("classes", "credential", "in_prompt"), "tokenize", note)

    def _bind(self, argument: Argument, counts: Counter[str]) -> None:
        server, tool, path = argument
        bound, seen_within = self._bound(argument), self._needs.withins.get(argument)
        within = bound.within or seen_within or within_named(tool, path)
        is_off = is_open_ended(tool, path, within)
        wanted: Counter[str] = Counter()
        for cls, count in counts.most_common():
            if _NO_EXACT_NAME.search(tool) or (path != "**" and _NO_EXACT_NAME.search(path)):
                self._left[tool, "the tool or argument has no name that can be logged"] += count
            elif obstacle := self._obstacle(
                cls, may_change=argument in self._needs.observed and not is_off
            ):
                self._left[tool, obstacle] += count
            elif cls not in bound.classes or (seen_within and not bound.within):
                wanted[cls] = count
        if not wanted:
            return
        holder = ("mcp_servers", server, "tools") if server else ("tools",)
        if (
            bound.when
            or bound.approval
            or (is_off and bound.classes)
            or (server and self._is_clients)
        ):
            self._left[tool, f"add {', '.join(wanted)} to the binding of {path} yourself"] += (
                wanted.total()
            )
            return
        self._keep_globs_rule(argument, holder)
        classes = list(dict.fromkeys([*bound.classes, *wanted]))
        terms = {"within": within, "token_only": bound.token_only}
        terms = {key: term for key, term in terms.items() if term}
        kind = "call" if argument in self._needs.observed else "refused call"
        warning = binding_warning(tool, path, wanted, is_off=is_off)
        binding = {"classes": classes} | terms if terms else classes
        keys = (*holder, tool, "bindings", path)
        self._file.put(keys, binding, counted(wanted.total(), kind), warning, is_off=is_off)
        self._changed = True

    def _keep_globs_rule(self, argument: Argument, holder: tuple[str, ...]) -> None:
        """Once a tool is named, the glob that covered it no longer does."""
        listed, keys = self._listed(argument), (*holder, argument.tool)
        if listed and listed[0] != argument.tool and not self._file.has(*keys):
            rule = listed[1].model_dump(exclude_defaults=True)
            for path, binding in rule.pop("bindings", {}).items():
                if "approval" in binding:  # its URL may have come from the environment
                    binding["approval"] = "COPY THE URL HERE"
                self._file.put(
                    (*keys, "bindings", path), binding, f"as under {yaml_text(listed[0])}"
                )
            for key, setting in rule.items():
                self._file.put((*keys, key), setting, f"as under {yaml_text(listed[0])}")

    def _reveal(self) -> None:
        shown = self._needs.in_replies.copy()
        for tool, classes in self._needs.answers.items():
            listed = self._listed(Argument("", tool, ""))
            if not (_NO_EXACT_NAME.search(tool) or (listed and listed[1].unbound)):
                self._keep_globs_rule(Argument("", tool, ""), ("tools",))
                self._file.put(("tools", tool, "unbound"), "reveal", "a structured answer")
                shown.update(classes)
        for cls, count in shown.most_common():
            rule = self._policy and self._policy.classes.get(cls)
            if (
                cls != "credential"
                and not (rule and rule.reveal)
                and not self._obstacle(cls, may_change=False)
            ):
                note = f"in {counted(count, 'answer')}; without this, readers see tokens"
                self._file.put(("classes", cls, "reveal"), True, note)

    def _obstacle(self, cls: str, *, may_change: bool) -> str:
        """Why the class cannot be restored. One that is hidden only by default is made a token."""
        policy = self._policy
        if policy is None:
            if cls in self._needs.lossy_classes:
                return f"{cls} is not a token class"
            self._undefined.update({cls}.difference(BUILT_IN, OPTIONAL_DETECTORS))
            return ""
        if cls not in policy.classes:
            return f"the policy has no class {cls}"
        if policy.classes[cls].mode == "token" or cls in self._made_tokens:
            return ""
        is_chosen = "mode" in policy.classes[cls].model_fields_set
        if is_chosen or not may_change or not self._file.has("classes", cls):
            return f"{cls} is not a token class"
        self._file.put(("classes", cls, "mode"), "token", "was hidden, but a tool needs it")
        self._made_tokens.add(cls)
        return ""

    def _listed(self, argument: Argument) -> tuple[str, ToolRule] | None:
        policy = self._policy
        holder = policy.mcp_servers.get(argument.server) if policy and argument.server else policy
        return rule_for(holder.tools, argument.tool) if holder else None

    def _bound(self, argument: Argument) -> Binding:
        listed = self._listed(argument)
        bound = listed and binding_for(listed[1], tuple(argument.path.split(".")))
        return bound[1] if bound else Binding()
