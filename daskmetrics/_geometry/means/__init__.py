"""The clusters' means and scatters."""
