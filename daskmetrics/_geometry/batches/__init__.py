"""How well batches mix within each label."""
