"""Declared fields, found in text in whatever notation a tool printed them."""

from gateway.finding.fields.finder import FieldFinder
from gateway.finding.fields.literals import bare_numbers, leaves
from gateway.finding.fields.model import FieldValue

__all__ = ["FieldFinder", "FieldValue", "bare_numbers", "leaves"]
