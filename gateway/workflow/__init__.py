"""Workflow state, who may read it, and how it is shown. It uses the guard, never the reverse."""
