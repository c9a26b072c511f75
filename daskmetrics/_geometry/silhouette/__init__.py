"""Silhouettes: exact, sampled or to a tolerance."""
