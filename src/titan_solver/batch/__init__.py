"""Resumable execution of many questions: batches, computed columns and recipe reports."""
