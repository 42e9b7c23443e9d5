"""Run a question's programs in the sandbox."""
