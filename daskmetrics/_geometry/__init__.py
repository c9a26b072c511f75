"""The statistics of the features."""
