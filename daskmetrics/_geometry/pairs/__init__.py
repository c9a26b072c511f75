"""Sums and extremes of the distances between rows, a tile at a time."""
