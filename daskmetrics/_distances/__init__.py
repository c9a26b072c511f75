"""The distances between rows, a file for each."""
