"""People who are being identified: their names, addresses, birth dates and numbers.

Importing `finder` compiles many patterns, so it waits until there is a text to read.
"""
