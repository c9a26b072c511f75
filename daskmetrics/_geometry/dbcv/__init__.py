"""Density-based validation."""
