"""Keeping work within bounds: deadlines, fair turns, and processes that can be killed."""
