"""The methods that get an answer from a model: `auto`, TITAN and the baselines."""
