"""A reply on its way to the client: its text, whole or streamed, and its calls."""
