from tests.support.attachments import api  # noqa: F401
