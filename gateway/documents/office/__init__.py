"""DOCX, XLSX and PPTX, which are edited in place."""
