"""Tables that tasks read a row group at a time: Parquet, Arrow, and text in many files."""
