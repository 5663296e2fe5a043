"""What runs in the child process for Office files and PDFs. The parent imports no parser."""

from typing import Any

from gateway.documents.model import Edits, Reading, Rebuilt


def read_office(data: bytes) -> Reading:
    from gateway.documents.office import package

    return package.read(data)


def rebuild_office(data: bytes, edits: list[Edits], files: dict[str, bytes]) -> Rebuilt:
    from gateway.documents.office import package

    return Rebuilt(package.rebuild(data, edits, files))


def read_pdf(data: bytes, with_pictures: bool) -> Reading:
    from gateway.documents.pdf import file

    return file.read(data, with_pictures)


def rebuild_pdf(layout: Any, edits: list[Edits], pictures: dict[str, Rebuilt]) -> Rebuilt:
    from gateway.documents.pdf import file

    return file.rebuild(layout, edits, pictures)
