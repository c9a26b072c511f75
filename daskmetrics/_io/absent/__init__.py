"""Telling chunks that a writer left out, as they hold only the fill value, from lost ones."""
