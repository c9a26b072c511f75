"""Opening, checking and reading inputs, with a file per layout behind `base.Source`."""
