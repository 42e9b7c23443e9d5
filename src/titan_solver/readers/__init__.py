"""Parse users' files: find their tables, headers, total rows and column types."""
