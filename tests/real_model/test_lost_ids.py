"""A small model sometimes keeps only a token's label. The tool must not get that as the value."""

import pytest

from tests.support import chat
from tests.support.harness import arguments_of

POLICY = "tools: {add_note: {bindings: {text: [phone, email]}}}"
ASKED = chat.user("Note that she wants a call on 646-555-0119.")


def noting(text):
    return chat.assistant(None, ("add_note", {"text": text}))


@pytest.mark.parametrize(
    "text", ["Call on [phone] after five.", "Call on [[phone]].", "Call [p:phone]"]
)
async def test_the_model_is_asked_again(start, provider, stream, text):
    def write(seen):
        is_second = seen.json["messages"][-1]["role"] == "tool"
        return noting(f"Call {seen.token('phone')}." if is_second else text)

    provider.answer = chat.answering(write)
    message = await (await start(POLICY)).chat(ASKED, stream=stream)
    assert arguments_of(message) == {"text": "Call 646-555-0119."}


async def test_brackets_that_lost_no_id_pass(start, provider):
    gateway = await start(POLICY)
    for text in (
        "Write to [email] today.",  # the request had no address
        "const [phone] = row",
        "print row[phone] here",
        "Template:\nCall [phone] today.",
    ):
        provider.answer = chat.answering(noting(text))
        assert arguments_of(await gateway.chat(ASKED)) == {"text": text}
