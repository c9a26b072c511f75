"""Zarr, in folders, zip files and buckets."""
