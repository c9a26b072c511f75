"""The objects of two segmentations."""
