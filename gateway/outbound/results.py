"""A tool's own rules for its results: the leaves that may be seen, and the fields they declare."""

from gateway.core.interfaces import Setting
from gateway.core.parts import UNSEEN_CALL, Call, PartReader
from gateway.core.shapes import DATA, Shape, Text
from gateway.core.stand_ins import HIDDEN
from gateway.core.tools import all_rules, rule_of
from gateway.core.tree import Leaf, edited, leaves_of
from gateway.finding import fields
from gateway.outbound.memos import CALL, GIVEN, QUERIES
from gateway.outbound.roles import Result
from gateway.policy.model import Path, loose_key, path_matches
from gateway.text.exact_json import Json
from gateway.text.spans import splice

_ENVELOPES = ("result", "output", "content", "return_value")


def read_result(reader: PartReader, leaf: Leaf) -> None:
    """Where it is in doubt which call this answers, every rule that could apply does."""
    role, context = leaf.role, reader.context
    assert isinstance(role, Result)
    calls = _calls_answered(reader, role)
    tools = sorted({role.tool, *(call.tool for call in calls)} - {""})
    is_unknown = not role.tool and not all(call.tool for call in calls)
    candidates = all_rules(context) if is_unknown else [rule_of(context, t)[1] for t in tools]
    rules = [rule.result for rule in candidates if rule.result]
    classes, named = context.policy.classes, (p for rule in rules for p in rule.fields.items())
    declared = tuple((field, cls) for field, cls in named if "*" not in classes[cls].allow)
    setting = Setting("tool", tuple(filter(None, (call.expected for call in calls))), declared)
    given = (context.session.value_of(token_id) for call in calls for token_id in call.given)
    shown = leaf.value
    for allow in dict.fromkeys(rule.allow for rule in rules if rule.allow is not None):
        shown, hidden = _only_allowed(shown, role.shape, allow)
        reader.part.hidden_leaves += hidden
    if shown is not leaf.value:  # what is hidden here may stand elsewhere too
        reader.read(leaf.value, role.shape, (), setting, "learn")
    reader.read(shown, role.shape, reader.swap(leaf, shown), setting, echoes=[*filter(None, given)])


def _calls_answered(reader: PartReader, role: Result) -> tuple[Call, ...]:
    part, session, call_id = reader.part, reader.context.session, role.call_id or role.tool
    earlier = reader.earlier.calls.get(call_id, ())
    part.answered_calls.append((call_id, earlier))
    own = tuple(call for own_id, call in part.calls if own_id == call_id)
    calls = tuple(call for call in earlier if call != UNSEEN_CALL) + own
    if own or (calls and calls == earlier):
        return calls
    # The call was trimmed from the history, or the provider keeps that.
    tools = CALL.recall(session, call_id, missed=part.missed_memos)
    given = tuple(GIVEN.recall(session, call_id, missed=part.missed_memos) or ())
    queries = role.queries or tuple(
        QUERIES.recall(session, call_id, missed=part.missed_memos) or ()
    )
    return calls + tuple(Call(tool, queries, given) for tool in (tools or role.tool).split("\n"))


def _only_allowed(result: Json, shape: Shape, allow: tuple[str, ...]) -> tuple[Json, int]:
    """The result with every other leaf hidden, and how many that were."""
    patterns = [".".join(map(loose_key, pattern.split("."))) + ".**" for pattern in allow]

    def allowed(path: Path) -> bool:
        loose = tuple(map(loose_key, path))
        return any(path_matches(pattern, loose) for pattern in patterns)

    edits, hidden = [], 0
    for leaf in leaves_of(result, shape):
        path = _path_in_result(result, leaf)
        if leaf.is_key or (isinstance(leaf.role, Text) and (allowed(leaf.keys) or allowed(path))):
            continue
        is_whole_text = isinstance(leaf.role, Text) and isinstance(leaf.value, str) and not path
        inner = fields.leaves(leaf.value) if is_whole_text else None
        if inner is None:
            edits.append((leaf.place, HIDDEN))
            hidden += 1
            continue
        spans = [(v.start, v.end, v.quote + HIDDEN + v.quote) for at, v in inner if not allowed(at)]
        edits.append((leaf.place, splice(leaf.value, spans)))
        hidden += len(spans)
    return edited(result, edits), hidden


def _path_in_result(result: Json, leaf: Leaf) -> Path:
    """Without the one key in which SDKs wrap a result where the protocol wants an object."""
    wrapped = isinstance(result, dict) and len(result) == 1 and leaf.role is DATA
    return leaf.keys[1:] if wrapped and leaf.keys and leaf.keys[0] in _ENVELOPES else leaf.keys
