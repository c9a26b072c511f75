"""How clusters lie in a graph: a given one, or that of the nearest neighbours."""
