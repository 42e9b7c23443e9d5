"""The table model: schemas, values, statistics and usage, independent of any file format."""
