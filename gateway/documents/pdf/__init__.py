"""PDF, which is never edited: one that holds a value is written anew."""
