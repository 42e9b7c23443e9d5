"""Detectors of suspicious data. They query all rows in DuckDB, and never read the question."""
