"""What the model is told about tokens."""

from gateway.core.shapes import at
from gateway.text.exact_json import Json

NOTICE = (
    "Some values here are replaced by tokens of the form [[p:kind:id]]. Use a token wherever you"
    " would use its value, in tool arguments too. Copy it exactly, never make one up, and don't"
    " remark on it."
)


def appended_notice(content: Json, part: dict[str, Json]) -> Json:
    """A system prompt with the notice at its end, once. `part` is a text part without its text."""
    if isinstance(content, list):
        has_it = content and at(content[-1], "text") == NOTICE
        return content if has_it else [*content, part | {"text": NOTICE}]
    if not content:
        return NOTICE
    is_wanted = isinstance(content, str) and not content.endswith(NOTICE)
    return f"{content}\n\n{NOTICE}" if is_wanted else content
