"""Store confirmed scripts, and answer later questions of the same pattern without the model."""
