"""Files, forms and batches on the page."""

import pytest

from tests.documents.test_attachments import WAV, as_file
from tests.files.test_batches import line, request, submit
from tests.files.test_uploads import ANN, CLIENTS, TEXT, begin_upload, send_piece
from tests.support.attachments import DOCX, url
from tests.support.files import docx
from tests.support.inspector import INSPECTOR_KEY, everything_shown, listed
from tests.support.provider import Reply
from tests.support.storage import Storage
from tests.support.values import EMAIL, POLICY, SECRET


async def test_a_protected_attachment_is_not_called_unread(start):
    gateway = await start(POLICY, inspector_key=INSPECTOR_KEY)
    await gateway.post(as_file(url(docx(TEXT), DOCX)))
    shown = await everything_shown(gateway)
    assert "an attachment, not shown" in shown and "passed on unread" not in shown


async def test_the_name_of_a_refused_file_is_not_kept(start):
    gateway = await start("classes: {case: {fields: [caseRef]}}", inspector_key=INSPECTOR_KEY)
    body = as_file(url(WAV, "audio/wav"), "call KQ-4471-ZT.wav")
    body["messages"][0]["content"].append({"type": "text", "text": "caseRef: KQ-4471-ZT"})
    assert (await gateway.post(body)).status == 400
    shown = await everything_shown(gateway)
    assert "cannot be inspected" in shown and "KQ-4471" not in shown


@pytest.mark.parametrize(
    "policy",
    [POLICY + "enforce: false", POLICY.replace("[email]}", "[email], enforce: false}")],
    ids=["all", "one class"],
)
async def test_observed_uploads_are_listed(start, provider, policy):
    Storage(provider)
    gateway = await start(policy, inspector_key=INSPECTOR_KEY)
    await gateway.openai.files.create(file=("a.txt", TEXT.encode()), purpose="user_data")
    await submit(gateway.openai, [line("a", TEXT)])
    await gateway.post({"requests": [request("a", TEXT, "t")]}, "/v1/messages/batches")
    await send_piece(gateway, await begin_upload(gateway), TEXT.encode(), 0, "upload, finalize")
    assert [each["status"] for each in await listed(gateway)] == [200] * 6
    shown = await everything_shown(gateway)
    assert EMAIL not in shown and SECRET not in shown


async def test_an_upload_that_goes_on_without_its_clients_key_is_listed(start, provider):
    gateway = await start(POLICY + CLIENTS, inspector_key=INSPECTOR_KEY)
    provider.answer = lambda _: Reply({"error": {"message": "Slow down."}}, status=429)
    place = await begin_upload(gateway, ANN)
    assert (await send_piece(gateway, place, b"Hello", 0, "upload, finalize")).status == 429
    assert [each["status"] for each in await listed(gateway)] == [429, 200]
