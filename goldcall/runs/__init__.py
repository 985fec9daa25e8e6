"""Runs: reaching the models, carrying out a batch, and reading a stored run."""
