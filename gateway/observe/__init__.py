"""Metrics and audit records. Nothing here is ever handed a value."""
