"""Recorded Gemini and Embeddings exchanges, through the gateway."""

import json
from urllib.parse import unquote

import pytest

from tests.support import gemini
from tests.support.needs import shared_rows
from tests.support.provider import Reply
from tests.support.values import NOBODY_HIDDEN, POLICY, SECRET

STRUCTURE = set(
    "role id name type format mimetype data thoughtsignature tooltype cachedcontent mode model"
    " allowedfunctionnames filesearchstorenames encodingformat inputtype fileuri".split()
)


def recorded(protocol):
    rows = [row for row in shared_rows("recorded-exchanges.jsonl") if row["protocol"] == protocol]
    assert len(rows) > 5
    return rows


def planted(value, path=()):
    """With the secret in each string that is not structure. In a call's data, none is."""
    if isinstance(value, dict):
        return {k: planted(v, (*path, k.replace("_", "").lower())) for k, v in value.items()}
    if isinstance(value, list):
        return [planted(item, path) for item in value]
    is_data = path[0] == "contents" and {"args", "response"}.intersection(path)
    is_text = isinstance(value, str) and (is_data or path[-1] not in STRUCTURE)
    return f"{value} {SECRET}" if is_text else value


def meaning(raw):
    """A stream's texts, its other parts in order, and each member's last value."""
    texts, others, members = {}, [], {}
    for part in gemini.parts_in(raw):
        kind = part.pop("thought", False)
        texts[kind] = texts.get(kind, "") + part.pop("text", "")
        others += [part] if part else []
    for each in gemini.chunks_in(raw) + gemini.candidates_in(raw):
        members |= {key: v for key, v in each.items() if key not in ("candidates", "content") and v}
    return {kind: text for kind, text in texts.items() if text}, others, members


@pytest.mark.parametrize("protocol", ["gemini", "embeddings"])
async def test_they_keep_their_meaning(start, provider, protocol):
    gateway = await start(NOBODY_HIDDEN)
    for row in recorded(protocol):
        sent, answer = json.dumps(row["request"]).encode(), row["response"].encode()
        provider.answer = Reply(answer, row["status"], row["content_type"])
        got = await gateway.post(sent, row["path"])
        assert got.status == row["status"], row["id"]
        assert unquote(provider.last.path) == unquote(row["path"])
        assert provider.last.raw == sent, row["id"]
        read = meaning if ":stream" in row["path"] and got.status == 200 else bytes
        assert read(got.body) == read(answer), row["id"]


@pytest.mark.parametrize("protocol", ["gemini", "embeddings"])
async def test_a_value_in_every_text_never_arrives(start, provider, protocol):
    gateway = await start(POLICY)
    for row in recorded(protocol):
        provider.answer = Reply(row["response"].encode(), row["status"], row["content_type"])
        body = planted(row["request"])
        got = await gateway.post(body, row["path"])
        assert got.status == row["status"], row["id"]
        assert provider.last.token("secret"), row["id"]
        assert SECRET not in provider.seen.pop().everything, row["id"]
