"""Detect total rows: rows that sum other rows and differ from them in appearance."""
