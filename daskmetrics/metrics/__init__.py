"""The formulas, by family. Import them from `daskmetrics`; these modules are not public."""
