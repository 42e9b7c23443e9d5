"""Analysis of a question: its literals, its pattern and the output format that it requests."""
