"""The contingency table, whole or split, and the statistics that follow from it."""
