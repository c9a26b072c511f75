"""Scoring parts of the rows by themselves, as each group of `by`."""
