"""A file full of addresses and keys, for agents to edit."""

from tests.support.values import EMAIL, KEY

_KEY_LINES = ["MIIEowIBAAKCAQEA" + "Fake0Key1Body2" * 3 + f"Line{n}A" for n in range(3)]
PRIVATE_KEY = "\n".join(
    ["-----BEGIN RSA PRIVATE" + " KEY-----", *_KEY_LINES, "-----END RSA PRIVATE KEY-----"]
)
BEFORE = rf"""# settings, café
ADMIN={EMAIL}
HOST=10.20.30.40
PHONE="+1 415 555 2671"
OPENAI_API_KEY={KEY}
RETRIES=3
DB_PASSWORD="p\"s`s$w0rd\\x9Kq"
{PRIVATE_KEY}
DEBUG=false
"""
AFTER = BEFORE.replace("RETRIES=3", "RETRIES=5")
VALUES = (EMAIL, "10.20.30.40", "555 2671", KEY, "x9Kq", *_KEY_LINES)


def leaks_in(text):
    return [value for value in VALUES if value in text]


def patch_for(shown, path="settings.conf"):
    """Takes out and puts back every line, so that each value has to come back twice."""
    lines = shown.splitlines()
    changed = shown.replace("RETRIES=3", "RETRIES=5").splitlines()
    body = [*(f"-{line}" for line in lines), *(f"+{line}" for line in changed)]
    return "\n".join(["*** Begin Patch", f"*** Update File: {path}", "@@", *body, "*** End Patch"])
