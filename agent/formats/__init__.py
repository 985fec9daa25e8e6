"""Prompt formats: how a view becomes a request, and a reply a turn."""
