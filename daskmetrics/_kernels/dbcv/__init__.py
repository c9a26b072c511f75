"""The spanning trees of clusters, and the gaps between them."""
