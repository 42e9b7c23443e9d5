"""Recipes: reviewed scripts that are stored as files and run without a model."""
