"""Files, vector stores and caches, through each vendor's SDK."""

import io

import openai
import pytest
from google.genai import errors

from tests.support.files import docx, everything_in, pdf, pdf_pages
from tests.support.harness import API_KEY
from tests.support.provider import TOKEN, Reply
from tests.support.storage import form_of, received
from tests.support.values import EMAIL, POLICY, SECRET

CLIENTS = "upstream_key: held-key-of-the-gateway\nclients:\n" + "".join(
    f"  {name}: {{key: {name}-key-0123456789abcdefghijklmnop}}\n" for name in ("ann", "bob")
)
ANN, BOB = (f"{name}-key-0123456789abcdefghijklmnop" for name in ("ann", "bob"))
TEXT = f"Write to {EMAIL}, with {SECRET}."
RECORDING = b"RIFF\0\0\0\0WAVE" + bytes(range(256))


def assert_nothing_leaked(provider):
    assert provider.seen
    assert SECRET not in received(provider) and EMAIL not in received(provider)


@pytest.mark.parametrize("vendor", ["openai", "anthropic"])
@pytest.mark.parametrize("ending", ["txt", "docx", "pdf"])
async def test_a_file_and_its_name_are_protected(start, provider, storage, sdk, vendor, ending):
    client = sdk(vendor, await start(POLICY))
    file = f"for {EMAIL}.{ending}", {"txt": str.encode, "docx": docx, "pdf": pdf}[ending](TEXT)
    if vendor == "openai":
        made = await client.files.create(file=file, purpose="user_data")
    else:
        made = await client.files.upload(file=file)
    assert_nothing_leaked(provider)
    assert made.filename.startswith("for email-") and made.filename.endswith(f".{ending}")
    read = {"txt": bytes.decode, "docx": everything_in, "pdf": pdf_pages}[ending]
    assert "[[p:secret:" in str(read(storage.contents[made.id]))
    assert [each.id async for each in client.files.list()] == [made.id]
    assert (await client.files.delete(made.id)).id == made.id


@pytest.mark.parametrize("name", ["David Miller.txt", "David_Miller_CV.txt", "CV-David-Miller.txt"])
async def test_a_person_is_found_in_a_files_name(start, provider, storage, name):
    gateway = await start()
    file = await gateway.openai.files.create(file=(name, b"Hello"), purpose="user_data")
    assert file.filename.endswith(".txt") and "\n" not in file.filename
    provider.answer = lambda _: {}
    inline = {"filename": name, "file_data": "data:text/plain,Hello"}
    for path, key, block in [
        ("chat/completions", "messages", {"type": "file", "file": inline}),
        ("responses", "input", {"type": "input_file", **inline}),
    ]:
        await gateway.post({key: [{"role": "user", "content": [block]}]}, f"/s/{key}/v1/{path}")
    assert len(provider.seen) == 3
    assert "David" not in received(provider) and "Miller" not in received(provider)


async def test_a_name_of_ordinary_words_stays(start, storage):
    name = "Annual_Sales_Report: Final.txt"
    file = await (await start()).openai.files.create(file=(name, b"Hello"), purpose="user_data")
    assert file.filename == name


@pytest.mark.parametrize(
    "content", [b'if head == b"%PDF-": ' + TEXT.encode(), b"\r\n" + pdf(TEXT)], ids=["text", "pdf"]
)
async def test_a_pdf_is_told_from_a_text_that_speaks_of_one(start, provider, storage, content):
    gateway = await start(POLICY)
    file = await gateway.openai.files.create(file=("a", content), purpose="user_data")
    stored = storage.contents[file.id]
    assert TOKEN.search(stored.decode() if content.startswith(b"if") else pdf_pages(stored)[0])
    assert_nothing_leaked(provider)


async def test_a_clean_file_keeps_its_bytes_and_fields(start, provider, storage):
    gateway, data = await start(POLICY), docx("Nothing here")
    after = {"anchor": "created_at", "seconds": 3600}
    await gateway.openai.files.create(
        file=("é.docx", data), purpose="assistants", expires_after=after
    )
    form = form_of(provider.last)
    assert form["file"][1] == data and 'filename="é.docx"'.encode() in provider.last.raw
    assert form["expires_after[seconds]"] == (None, b"3600")


async def test_what_cannot_be_read_is_not_uploaded(start, provider, storage):
    gateway = await start(POLICY)
    with pytest.raises(openai.BadRequestError, match=r"talk\.wav.*media: allow"):
        await gateway.openai.files.create(file=("talk.wav", RECORDING), purpose="user_data")
    assert (await gateway.post({"file": "AAAA"}, "/v1/files")).status == 400
    assert not provider.seen


@pytest.mark.parametrize("limit", ["body_bytes", "upload_bytes"])
async def test_a_file_past_a_limit_is_refused(start, provider, storage, limit):
    gateway = await start(f"limits: {{{limit}: 2000}}")
    with pytest.raises(openai.APIStatusError, match=f"limits.{limit}") as refused:
        await gateway.openai.files.create(file=("a.txt", b"a " * 2000), purpose="user_data")
    assert refused.value.status_code == 413 and not provider.seen


@pytest.mark.parametrize("make", [str.encode, docx])
async def test_a_download_is_scanned(start, storage, make):
    gateway = await start(POLICY)
    file = storage.keep("files", make(f"The code is {SECRET}"))
    got = (await gateway.openai.files.content(file["id"])).content
    text = str(everything_in(got)) if make is docx else got.decode()
    assert "The code is" in text and SECRET not in text
    file = storage.keep("files", RECORDING)
    assert (await gateway.openai.files.content(file["id"])).content == RECORDING


async def test_a_store_is_searched_by_token(start, provider, storage):
    client = (await start(POLICY)).openai
    file = await client.files.create(file=("a.txt", TEXT.encode()), purpose="assistants")
    store = await client.vector_stores.create(name=f"Of {EMAIL}", metadata={"crmToken": "t-81Kd2"})
    await client.vector_stores.files.create(store.id, file_id=file.id, attributes={"a": EMAIL})
    wanted = {"type": "and", "filters": [{"type": "eq", "key": "crmToken", "value": "u-92Le3"}]}
    found = await client.vector_stores.search(store.id, query=EMAIL, filters=wanted)
    assert len(TOKEN.findall(found.data[0].content[0].text)) == 2
    assert_nothing_leaked(provider)
    assert "t-81Kd2" not in received(provider) and "u-92Le3" not in received(provider)
    storage.contents[file.id] = f"Put there directly: {SECRET}".encode()
    found = await client.vector_stores.search(store.id, query="directly")
    assert SECRET not in found.data[0].content[0].text


@pytest.mark.parametrize("enforce", ["true", "false"])
async def test_each_id_is_its_makers(start, provider, storage, sdk, enforce):
    gateway = await start(f"{CLIENTS}enforce: {enforce}")
    ann, bob = sdk("openai", gateway, ANN), sdk("openai", gateway, BOB)
    file = await ann.files.create(file=("a.txt", b"a"), purpose="assistants")
    store = await ann.vector_stores.create(file_ids=[file.id])
    own_store, sent = await bob.vector_stores.create(), len(provider.seen)
    search = {"type": "file_search", "vector_store_ids": [store.id]}
    for attempt in (
        lambda: bob.files.retrieve(file.id),
        lambda: bob.files.content(file.id),
        lambda: bob.files.delete(file.id),
        lambda: bob.files.content(storage.keep("files", b"of nobody")["id"]),
        lambda: bob.vector_stores.search(store.id, query="a"),
        lambda: bob.vector_stores.create(file_ids=[file.id]),
        lambda: bob.vector_stores.files.create(own_store.id, file_id=file.id),
        lambda: bob.vector_stores.file_batches.create(own_store.id, files=[{"file_id": file.id}]),
        lambda: bob.batches.create(
            input_file_id=file.id, endpoint="/v1/responses", completion_window="24h"
        ),
        lambda: bob.responses.create(model="m", input="a", tools=[search]),
    ):
        with pytest.raises(openai.NotFoundError):
            await attempt()
    assert len(provider.seen) == sent
    assert (await ann.files.content(file.id)).content == b"a"


@pytest.mark.parametrize("vendor", ["openai", "gemini"])
async def test_a_list_shows_ones_own_across_pages_of_others(start, storage, sdk, vendor):
    gateway, storage.page_size, made = await start(CLIENTS), 2, {ANN: [], BOB: []}
    clients = {key: sdk(vendor, gateway, key) for key in made}
    for key in (BOB, BOB, BOB, ANN, BOB, BOB, BOB, BOB, ANN):
        if vendor == "openai":
            file = await clients[key].files.create(file=("a.txt", b"a"), purpose="assistants")
        else:
            config = {"mime_type": "text/plain"}
            file = await clients[key].files.upload(file=io.BytesIO(b"a"), config=config)
        made[key].append(file)
    for key, own in made.items():
        assert [file async for file in await clients[key].files.list()] == own


async def test_geminis_upload_leads_back_to_the_gateway(start, provider, storage, sdk, tmp_path):
    client = sdk("gemini", await start(POLICY), session="run-1")
    (path := tmp_path / f"{EMAIL}.docx").write_bytes(docx(TEXT))
    config = {"display_name": f"For {EMAIL}", "mime_type": "application/zip"}
    file = await client.files.upload(file=path, config=config)
    assert_nothing_leaked(provider)
    assert "[[p:secret:" in str(everything_in(storage.contents[file.name]))
    assert provider.seen[0].headers["x-goog-api-key"]
    assert (await client.files.get(name=file.name)).display_name.startswith("For email-")
    await client.files.delete(name=file.name)


async def test_a_value_across_two_pieces_is_found(start, provider, storage, sdk, monkeypatch):
    monkeypatch.setattr("google.genai._api_client.CHUNK_SIZE", 16)
    gateway = await start(POLICY)
    upload = io.BytesIO(TEXT.encode())
    file = await sdk("gemini", gateway).files.upload(
        file=upload, config={"mime_type": "text/plain"}
    )
    assert TOKEN.sub("X", storage.contents[file.name].decode()) == "Write to X, with X."
    assert not any(
        b"Write to" in path.read_bytes() for path in gateway.data_dir.iterdir() if path.is_file()
    )


async def begin_upload(gateway, key=API_KEY):
    """Gives the path to which the pieces go."""
    headers = {"x-goog-upload-command": "start"}
    reply = await gateway.post({"file": {}}, "/upload/v1beta/files", headers=headers, key=key)
    return reply.headers["x-goog-upload-url"].removeprefix(gateway.url)


async def send_piece(gateway, place, piece, offset=0, command="upload"):
    headers = {"x-goog-upload-command": command, "x-goog-upload-offset": str(offset)}
    return await gateway.post(piece, place, headers=headers)


async def test_unfinished_uploads_cannot_fill_the_vault(start, storage):
    piece = b"Some words. " * 50_000
    gateway = await start(CLIENTS + "limits: {body_bytes: 1000000, buffered_bytes: 3000000}")
    places = [await begin_upload(gateway, key) for key in (ANN, ANN, ANN, BOB)]
    statuses = [(await send_piece(gateway, place, piece)).status for place in places]
    assert statuses == [200, 200, 503, 200]
    assert (await send_piece(gateway, places[1], piece)).status == 503  # the same piece again
    assert (await send_piece(gateway, places[0], b"", len(piece), "finalize")).status == 200
    assert (await send_piece(gateway, places[2], piece)).status == 200


async def test_geminis_upload_is_refused_at_once(start, provider, storage, sdk):
    gateway = await start(POLICY)
    with pytest.raises(errors.ClientError, match=r"media: allow.*Request id: gw_"):
        config = {"mime_type": "audio/wav"}
        await sdk("gemini", gateway).files.upload(file=io.BytesIO(RECORDING), config=config)
    for ticket in ("", "AAAA", "é", "A" * 90):
        assert (await gateway.post(b"a", f"/upload/v1beta/files?ticket={ticket}")).status == 404
    assert not provider.seen


async def test_a_cache_is_protected_and_its_makers(start, provider, storage, sdk):
    gateway = await start(POLICY + CLIENTS)
    ann, bob = sdk("gemini", gateway, ANN), sdk("gemini", gateway, BOB)
    config = {"contents": [TEXT], "system_instruction": SECRET, "display_name": EMAIL, "ttl": "60s"}
    cache = await ann.caches.create(model="gemini-x", config=config)
    file = await ann.files.upload(file=io.BytesIO(b"a"), config={"mime_type": "text/plain"})
    await ann.caches.update(name=cache.name, config={"ttl": "90s"})
    assert_nothing_leaked(provider)
    provider.answer = Reply({"candidates": []})
    using = {"model": "gemini-x", "contents": "Who?", "config": {"cached_content": cache.name}}
    await ann.models.generate_content(**using)
    assert "[[p:" in provider.last.raw.decode()  # the notice, since the cache holds tokens
    for attempt in (
        lambda: bob.models.generate_content(**using),
        lambda: bob.models.generate_content(model="gemini-x", contents=[file]),
        lambda: bob.caches.get(name=cache.name),
        lambda: bob.files.get(name=file.name),
    ):
        with pytest.raises(errors.ClientError, match="404"):
            await attempt()


async def test_observing_changes_no_byte(start, provider, storage, sdk):
    gateway = await start(POLICY + "enforce: false")
    form = (
        '--b\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\nX-Odd: 1\r\n\r\n'
        f"{TEXT}\r\n--b--\r\n"
    ).encode()
    await gateway.post(
        form, "/v1/files", headers={"content-type": "multipart/form-data; boundary=b"}
    )
    assert provider.last.raw == form
    assert (await gateway.openai.files.content("files-n1")).content == TEXT.encode()
    upload = io.BytesIO(TEXT.encode())
    await sdk("gemini", gateway).files.upload(file=upload, config={"mime_type": "text/plain"})
    assert provider.last.raw == TEXT.encode()
    assert "gateway_leaks_observed_total{" in await gateway.metrics()
