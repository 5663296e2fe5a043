"""The HTTP shell around the guard."""
