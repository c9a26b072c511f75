"""Parquet files and folders, and Delta tables."""
