"""What the model is told of a refused call, when it is asked for another."""

from collections.abc import Callable

from gateway.inbound.verdict import CallRefused

# The client's message says how to change the policy, which is no advice to give a model.
_MISTAKEN = (
    "The call was not run: {where} holds a token that is unknown or damaged. Call again with the"
    " token copied exactly from the conversation. If there is none, say so; never make one up."
)
_FORBIDDEN = (
    "The call was not run: this tool may not be given the value in {where}. Do not send it another"
    " way. Go on with the user's task without it."
)
_NOT_A_PATCH = (
    "The call was not run: a script may hold a token only if it does nothing but apply a patch, as"
    ' in `text(await tools.apply_patch("..."))`. Make the edit in a call of its own, and never put'
    " a token in a command."
)
_ADVICE = {"unknown_token": _MISTAKEN, "damaged_token": _MISTAKEN, "not_a_patch": _NOT_A_PATCH}
_WITHHELD = (
    "The call was not run, because another call of the same turn was refused. Make it again if it"
    " is still needed."
)


def errors_for(refused: CallRefused) -> Callable[[str, str], str]:
    """From a withheld call's tool and id to what the model is told of it."""
    advice = _ADVICE.get(refused.record.reason, _FORBIDDEN)
    error = advice.format(where=f"argument `{refused.record.flows[0].path}`")
    culprit = refused.call.tool, refused.call.call_id
    return lambda tool, call_id: error if (tool, call_id) == culprit else _WITHHELD
