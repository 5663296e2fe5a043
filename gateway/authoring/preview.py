"""What the model would see of a request's body, of JSON, of a document, or of any text."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from gateway.authoring.bodies import as_request, unread_strings
from gateway.authoring.files import json_documents
from gateway.authoring.sandbox import Sandbox
from gateway.core.tally import Tally
from gateway.core.tree import edited
from gateway.documents import document as files
from gateway.engine.files import protected_file
from gateway.engine.rules import Guard
from gateway.errors import SetupError
from gateway.protocols.base import Notes, Protocol, Request
from gateway.text.document import Document
from gateway.text.exact_json import Json

FOR_THE_PROVIDER = "(passed to the provider, not shown)"
_CREDENTIAL_KEY = re.compile(r"auth|secret|password|headers|api_?key|token$|^value$", re.IGNORECASE)

_Job = tuple[Document, Protocol, Request]
Progress = Callable[[list[_Job]], Iterable[_Job]]


class Preview(NamedTuple):
    kind: str
    """A protocol's name, a kind of document, `json` or `text`."""
    shown: str
    tally: Tally
    file: bytes | None = None
    """A document, as the provider would get it."""

    def counts(self) -> dict[str, Json]:
        replaced = [
            {"class": cls, "action": action, "count": count}
            for (_, cls, action), count in sorted(self.tally.stopped.items())
        ]
        return {"replaced": replaced, "uninspected": dict(self.tally.uninspected)}

    def summary(self) -> str:
        stopped = sorted(self.tally.stopped.items())
        replaced = ", ".join(f"{count:,} {cls} ({action})" for (_, cls, action), count in stopped)
        unread = ", ".join(f"{count:,} {kind}" for kind, count in self.tally.uninspected.items())
        said = f"Read as {self.kind}. Replaced: {replaced or 'nothing'}."
        return f"{said} Passed unread: {unread}." if unread else said


def preview(guard: Guard, text: str, kind: str | None = None, track: Progress = iter) -> Preview:
    """`kind` is a protocol's name or `text`. Without it, the text's own shape decides."""
    sandbox = Sandbox(guard)
    documents = [] if kind == "text" else json_documents(text)
    if kind not in (None, "text") and not documents:
        raise SetupError(f"This is no {kind} request: it is not well-formed JSON.")
    jobs = [(each, *found) for each in documents if (found := as_request(each.value, kind))]
    if jobs and len(jobs) == len(documents):
        return _of_requests(sandbox, jobs, track)
    if not documents:
        return Preview("text", sandbox.text(text), sandbox.context.tally)
    values = sandbox.data([document.value for document in documents])
    return Preview("json", "\n".join(map(_written, documents, values)), sandbox.context.tally)


def preview_document(guard: Guard, data: bytes, name: str) -> Preview:
    """The text that is shown is read from the protected file."""
    protected, context = protected_file(Sandbox(guard).context, data, name)
    wording = files.read(protected, ocr=context.policy.attachments.ocr).reading.wording
    shown = "\n\n".join(text.strip("\n") for text in wording)
    return Preview(files.kind_of(data), shown, context.tally, protected)


def _of_requests(sandbox: Sandbox, jobs: list[_Job], track: Progress) -> Preview:
    lines = []
    # Several go through twice, so that a value that only the last one declares shows in none.
    learning = jobs if len(jobs) > 1 else []
    for number, (document, protocol, request) in enumerate(track(learning + jobs)):
        if number == len(learning):
            sandbox.context = sandbox.context.uncounted()
        sent = sandbox.request(protocol, replace(request, notes=Notes()))
        if number >= len(learning):
            lines.append(_written(document, _without_credentials(sent, protocol)))
    return Preview(jobs[0][1].name, "\n".join(lines), sandbox.context.tally)


def _without_credentials(sent: Json, protocol: Protocol) -> Json:
    unread = unread_strings(sent, protocol.layout.shape)
    secret = [leaf for leaf in unread if any(map(_CREDENTIAL_KEY.search, leaf.keys))]
    return edited(sent, [(leaf.place, FOR_THE_PROVIDER) for leaf in secret])


def _written(document: Document, value: Json) -> str:
    return document.write(value).decode("utf-8", "surrogatepass")
