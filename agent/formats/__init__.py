"""Prompt formats: how an observation becomes a request, and a reply becomes a turn."""
