"""Partitioning, scheduling and running passes over the inputs. Knows no metric."""
