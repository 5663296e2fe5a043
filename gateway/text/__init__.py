"""Spans, decoded views, and JSON that keeps its spellings."""
