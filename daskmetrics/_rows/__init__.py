"""From the inputs to blocks of rows: which rows are scored, and which are noise."""
