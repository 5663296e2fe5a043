"""A provider that keeps files, batches, vector stores and caches, in each vendor's dialect."""

import json
import re
from email.parser import BytesParser
from email.policy import HTTP
from itertools import count
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.files import everything_in
from tests.support.provider import TOKEN, Reply


def form_of(seen):
    """By name: each part's file name and bytes, as another parser than the gateway's reads them."""
    head = f"Content-Type: {seen.headers['content-type']}\r\n\r\n".encode()
    parts = BytesParser(policy=HTTP).parsebytes(head + seen.raw).iter_parts()
    return {
        part.get_param("name", header="content-disposition"): (
            part.get_filename(),
            part.get_payload(decode=True),
        )
        for part in parts
    }


def received(provider):
    """All that arrived, also unzipped and decoded."""
    texts = []
    for seen in provider.seen:
        texts += [unquote(seen.path), str(list(seen.headers.items()))]
        is_form = seen.headers.get("content-type", "").startswith("multipart/")
        for data in (
            [seen.raw, *(data for _, data in form_of(seen).values() if is_form)]
            if is_form
            else [seen.raw]
        ):
            texts.append(data.decode(errors="replace"))
            texts.append(re.sub(r"\\u(....)", lambda u: chr(int(u[1], 16)), texts[-1]))
            if data.startswith(b"PK"):
                texts.append(str(everything_in(data)))
    return "\n".join(texts)


def call_for(body):
    """The model of the batches: it hands the last token to the tool that the request offers."""
    tools, tokens = body.get("tools"), TOKEN.findall(json.dumps(body["messages"][-1]))
    name = tools and tools[0].get("function", tools[0])["name"]
    return name, {"token": tokens[-1]} if tokens else {}


def chat_result(line):
    name, arguments = call_for(line["body"])
    message = {"role": "assistant", "content": line["body"]["messages"][-1]["content"]}
    if name:
        function = {"name": name, "arguments": json.dumps(arguments)}
        message["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
    body = {"object": "chat.completion", "choices": [{"index": 0, "message": message}]}
    response = {"status_code": 200, "request_id": "r", "body": body}
    return {
        "id": "batch_req_1",
        "custom_id": line["custom_id"],
        "response": response,
        "error": None,
    }


def message_result(request):
    name, arguments = call_for(request["params"])
    block = {"type": "tool_use", "id": "toolu_1", "name": name, "input": arguments}
    content = [block if name else {"type": "text", "text": "ok"}]
    message = {"id": "msg_1", "type": "message", "role": "assistant", "content": content}
    return {"custom_id": request["custom_id"], "result": {"type": "succeeded", "message": message}}


def as_lines(values):
    return b"".join(json.dumps(value).encode() + b"\n" for value in values)


class Storage:
    def __init__(self, provider):
        self.things, self.contents, self.stores = {}, {}, {}
        self.page_size = 100
        self._numbers = count(1)
        provider.answer = self.answer

    def answer(self, seen):
        url = urlsplit(seen.path)
        steps = re.sub(r"^(/upload)?/v1\w*/(messages/)?", "", url.path).split("/")
        kind, query = steps[0], dict(parse_qsl(url.query))
        is_geminis = "x-goog-api-key" in seen.headers
        if url.path.startswith("/upload"):
            return self._resumable(seen, query)
        if len(steps) == 1 and seen.method == "GET":
            return self._page(kind, query, is_geminis)
        if len(steps) == 1:
            return getattr(self, f"_new_{kind}")(seen)
        own = f"{kind}/{steps[1]}" if is_geminis else steps[1]
        if steps[-1] in ("content", "results") or own.endswith(":download"):
            content = self.contents[own.removesuffix(":download")]
            return Reply(content, content_type="application/octet-stream")
        if steps[-1] == "search":
            return self._search(own, seen.json["query"])
        if kind == "vector_stores" and steps[-1] == "files" and seen.method == "POST":
            self.stores[own].append(seen.json["file_id"])
            return {"id": seen.json["file_id"], "attributes": seen.json.get("attributes")}
        return {"id": own, "deleted": True} if seen.method == "DELETE" else self.things[own][1]

    def keep(self, kind, content=None, key="id", **members):
        own = f"{kind}{'/' if key == 'name' else '-'}n{next(self._numbers)}"
        self.things[own], self.contents[own] = (kind, {key: own, **members}), content
        return self.things[own][1]

    def _page(self, kind, query, is_geminis):
        things = [thing for its_kind, thing in self.things.values() if its_kind == kind]
        ids = [thing.get("id") or thing["name"] for thing in things]
        after = query.get("after") or query.get("after_id")
        token = query.get("pageToken") or query.get("page") or "Cg0-0"
        start = ids.index(after) + 1 if after else int(token.rpartition("-")[2])
        page, more = things[start : start + self.page_size], start + self.page_size < len(things)
        token = f"ChMIw9Xk2pLq8gIVx7Zb3QoT5mRnEgQy-{start + self.page_size}" if more else None
        if is_geminis:
            return {kind: page, "nextPageToken": token}
        last = page[-1]["id"] if page else None
        return {"object": "list", "data": page, "has_more": more, "last_id": last}

    def _new_files(self, seen):
        form = form_of(seen)
        name, content = form["file"]
        purpose = form.get("purpose", ("", b""))[1].decode()
        return self.keep("files", content, filename=name, purpose=purpose, bytes=len(content))

    def _new_batches(self, seen):
        if "requests" in seen.json:
            results = as_lines(map(message_result, seen.json["requests"]))
            batch = self.keep("batches", results, processing_status="ended")
            batch["results_url"] = (
                f"https://provider.test/v1/messages/batches/{batch['id']}/results"
            )
            return batch
        lines = map(json.loads, self.contents[seen.json["input_file_id"]].splitlines())
        output = self.keep("files", as_lines(map(chat_result, lines)), purpose="batch_output")
        batch = self.keep("batches", **seen.json, status="completed", output_file_id=output["id"])
        return batch | {"status": "validating", "output_file_id": None}

    def _new_vector_stores(self, seen):
        store = self.keep("vector_stores", name=seen.json.get("name"))
        self.stores[store["id"]] = seen.json.get("file_ids", [])
        return store

    def _new_cachedContents(self, seen):
        return self.keep("cachedContents", key="name", model=seen.json["model"])

    def _search(self, store, query):
        """A file is found if it has every word of the query."""
        texts = {file: self.contents[file].decode() for file in self.stores[store]}
        found = [
            {"file_id": file, "score": 1, "content": [{"type": "text", "text": text}]}
            for file, text in texts.items()
            if all(word in text for word in query.split())
        ]
        return {"object": "vector_store.search_results.page", "data": found, "has_more": False}

    def _resumable(self, seen, query):
        if "upload_id" not in query:
            self._started = seen
            url = "https://provider.test/upload/v1beta/files?upload_id=ABgVH8-kQ2x_9Zr4TnW1pLmC7sYd0fJ3uHe6"
            return Reply(b"", headers={"x-goog-upload-url": url, "x-goog-upload-status": "active"})
        assert int(self._started.headers["x-goog-upload-header-content-length"]) == len(seen.raw)
        about = {k: v for k, v in self._started.json["file"].items() if k != "name"}
        file = self.keep("files", seen.raw, key="name", **about)
        file["uri"] = f"https://provider.test/v1beta/{file['name']}"
        return Reply({"file": file}, headers={"x-goog-upload-status": "final"})
