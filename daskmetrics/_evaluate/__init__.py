"""Many metrics on shared passes."""
