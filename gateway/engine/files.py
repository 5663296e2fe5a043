"""The engine for a file that travels by itself, as in an upload."""

import base64

from gateway.core.context import Context
from gateway.core.cut import Layout
from gateway.core.protect import protect
from gateway.outbound.roles import Attachment

_PREFIX = "data:;base64,"


def protected_file(context: Context, data: bytes, name: str = "") -> tuple[bytes, Context]:
    """The file as a provider may have it, in its own format, and the context that knows its values.

    What the policy does not let pass raises a `Refusal`. The session must then be committed.
    """
    layout = Layout(f"file {name}", {"file": Attachment(file_name=name)})
    protected = protect(context, (layout, {"file": _PREFIX + base64.b64encode(data).decode()}))
    if protected.refusals:
        raise protected.refusals[0]
    sent = protected.sections[0]["file"]
    return base64.b64decode(sent.partition(",")[2]), context.knowing(protected.facts)
