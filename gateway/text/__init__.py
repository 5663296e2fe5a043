"""Spans, decoded views, and JSON that keeps its spellings. Imports nothing else of ours."""
