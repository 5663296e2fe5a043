"""Files: bytes in, texts out; edits in, bytes out. Nothing here knows a policy or a protocol."""
