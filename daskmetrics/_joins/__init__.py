"""Pairing rows by their ids, and checking the ids of rows that pair by position."""
