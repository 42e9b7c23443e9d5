"""Match a question, however it is phrased, to a recipe and its input values."""
