"""The kinds of pass. Each file has the request that recipes make, and the pass that serves it."""
