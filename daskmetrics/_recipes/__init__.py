"""How each statistic is obtained: which others it needs, and which passes over the data."""
