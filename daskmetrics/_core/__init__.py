"""What every subject shares: labels, the schema of a row, blocks and sparse counts."""
