"""The distances between rows. Each is a subclass of `base.Distance` in a file of this folder."""
