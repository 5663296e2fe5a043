"""The inspector: recent requests as the model saw them. Its routes are in server/inspector.py."""
