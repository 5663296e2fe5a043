"""What the model is told about tokens."""

from gateway.core.shapes import at
from gateway.text.exact_json import Json

# Try other words with `python -m benchmarks.real_model --tasks tuning`.
NOTICE = (
    "Values here may be written as tokens like [[p:kind:id]]. Treat a token as the real value: copy"
    " all of it, exactly, into arguments and text. Never make one up or remark on it."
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
