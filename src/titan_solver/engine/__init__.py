"""The engine, which answers a question, and the replay and recomputation of earlier answers."""
