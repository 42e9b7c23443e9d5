"""Parse model-written SQL, rewrite it to Python's semantics, and run it in a restricted worker."""
