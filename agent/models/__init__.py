"""The models that can answer a request."""
