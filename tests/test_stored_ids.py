"""Where clients share one key, what a reply made at the provider is only for its own client."""

import pytest

from tests.support import chat, gemini, messages
from tests.support import responses as r
from tests.support.provider import data, sse

ANN, BOB = "key-of-ann-in-the-tests", "key-of-bob-in-the-tests"
CLIENTS = f"upstream_key: shared\nclients: {{ann: {{key: {ANN}}}, bob: {{key: {BOB}}}}}\n"
CHAT = "/v1/chat/completions"
RAN = {
    "type": "code_interpreter_call",
    "container_id": "cntr_1",
    "code": "1",
    "status": "completed",
}
ASKED = {"type": "mcp_approval_request", "id": "mcpr_1", "name": "f", "arguments": "{}"}
CITED = {"type": "container_file_citation", "container_id": "cntr_1", "file_id": "cfile_1"}
UPLOADED = {"type": "file_citation", "file_id": "file-shared", "index": 0}


def input_file(file_id):
    return {"input": [r.user([{"type": "input_file", "file_id": file_id}])]}


ONLY_A_REPLY_MAKES = [
    {"tools": [{"type": "code_interpreter", "container": "cntr_1"}]},
    {"tools": [{"environment": {"type": "container_reference", "container_id": "cntr_1"}}]},
    {"input": [ASKED, {"type": "mcp_approval_response", "approval_request_id": "mcpr_1"}]},
]


async def only_for_ann(gateway, provider, path, body):
    provider.answer = {}
    provider.seen.clear()
    assert (await gateway.post(body, path, key=BOB)).status == 404, body
    assert provider.seen == []
    assert (await gateway.post(body, path, key=ANN)).status == 200, body


@pytest.mark.parametrize("store", [True, False])
async def test_containers_approvals_and_files_of_a_response(start, provider, stream, store):
    gateway = await start(CLIENTS)
    said = r.message("ok")
    said["content"][0]["annotations"] = [CITED, UPLOADED]
    provider.answer = r.answering([RAN, ASKED, said])
    await gateway.post({"input": "hi", "stream": stream, "store": store}, r.PATH, key=ANN)
    files = {"tools": [{"container": {"type": "auto", "file_ids": ["file-shared", "cfile_1"]}}]}
    for body in (*ONLY_A_REPLY_MAKES, {"input": [RAN]}, input_file("cfile_1"), files):
        await only_for_ann(gateway, provider, r.PATH, body)
    in_chat = {"messages": [chat.user([{"type": "file", "file": {"file_id": "cfile_1"}}])]}
    await only_for_ann(gateway, provider, CHAT, in_chat)
    assert (await gateway.post(input_file("file-shared"), r.PATH, key=BOB)).status == 200


@pytest.mark.parametrize(("policy", "status"), [("", 200), (CLIENTS, 404)])
async def test_a_container_that_no_reply_made(start, provider, policy, status):
    gateway, provider.answer = await start(policy), {}
    for body in ONLY_A_REPLY_MAKES:
        assert (await gateway.post(body, r.PATH, key=ANN)).status == status


async def test_a_file_that_claude_generated(start, provider, stream):
    gateway = await start(CLIENTS)
    output = {"type": "bash_code_execution_output", "file_id": "file_1"}
    result = {"type": "bash_code_execution_result", "stdout": "", "content": [output]}
    block = {"type": "bash_code_execution_tool_result", "tool_use_id": "s", "content": result}
    # What the model writes in a call makes nothing anybody's.
    call = messages.tool_use("f", {"content": [output | {"file_id": "file_shared"}]})
    provider.answer = messages.answering(messages.message(block, call))
    await gateway.post(messages.request(messages.user("hi"), stream=stream), messages.PATH, key=ANN)

    def uploading(file_id):
        return messages.request(messages.user({"type": "container_upload", "file_id": file_id}))

    await only_for_ann(gateway, provider, messages.PATH, uploading("file_1"))
    assert (await gateway.post(uploading("file_shared"), messages.PATH, key=BOB)).status == 200


async def test_a_spoken_reply(start, provider, stream):
    gateway = await start(CLIENTS)
    spoken = {"role": "assistant", "audio": {"id": "audio_1"}}
    pieces = [chat.chunk(spoken), chat.chunk({}, "stop"), data("[DONE]")]
    provider.answer = sse(pieces) if stream else chat.completion(spoken)
    await gateway.post({"messages": [chat.user("hi")], "stream": stream}, key=ANN)
    await only_for_ann(gateway, provider, CHAT, {"messages": [spoken]})


@pytest.mark.parametrize("path", [gemini.WHOLE, gemini.SSE, gemini.ARRAY])
async def test_a_file_that_gemini_generated(start, provider, path):
    gateway = await start(CLIENTS)
    part = {"fileData": {"fileUri": "https://files.test/v1beta/files/made"}}
    provider.answer = gemini.answering(gemini.model(part))
    await gateway.post({"contents": [gemini.user("hi")]}, path, key=ANN)
    await only_for_ann(gateway, provider, gemini.WHOLE, {"contents": [gemini.user(part)]})
