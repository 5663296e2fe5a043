"""A recorded model, which writes the token wherever it was shown one for a value."""

import re

from tests.support.provider import TOKEN


def data_in(message):
    calls = [call["function"]["arguments"] for call in message.get("tool_calls") or ()]
    return "\n".join([message.get("content") or "", *calls])


def stand_ins_shown(sent, seen):
    """Value to token, learned by laying what the model saw over what the app sent."""
    shown = {}
    for ours, theirs in zip(map(data_in, sent[1:]), map(data_in, seen[1:]), strict=True):
        pattern = "(.+?)".join(map(re.escape, TOKEN.split(theirs)))
        values = re.fullmatch(pattern, ours, re.DOTALL).groups()
        shown |= dict(zip(values, TOKEN.findall(theirs), strict=True))
    return shown


def with_stand_ins(message, shown):
    def write(text):
        for value in sorted(shown, key=len, reverse=True):
            text = re.sub(rf"(?<![\w.@]){re.escape(value)}(?![\w@])", shown[value], text)
        return text

    calls = [
        call | {"function": call["function"] | {"arguments": write(call["function"]["arguments"])}}
        for call in message["tool_calls"]
    ]
    return message | {"tool_calls": calls}
