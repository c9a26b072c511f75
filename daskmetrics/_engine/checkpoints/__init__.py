"""Saving the finished parts of a run, and resuming from them."""
