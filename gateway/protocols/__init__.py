"""Where each provider API keeps its text, opaque data and calls, and how its events look."""
