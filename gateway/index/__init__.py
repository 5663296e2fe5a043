"""Searching a text for many known values, in any spelling. It decides nothing."""
