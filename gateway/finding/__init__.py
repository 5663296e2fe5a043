"""Text to spans: declared fields, known values and detectors."""
