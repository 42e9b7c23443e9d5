"""Normalize, compare, type-check and serialize answer values."""
