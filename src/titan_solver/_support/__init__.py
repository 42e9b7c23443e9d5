"""Domain-independent helpers for files, SQLite, JSON, tracing and the event loop."""
