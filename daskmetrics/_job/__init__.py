"""One call from start to end: its plan, its run, and the checks on its data."""
