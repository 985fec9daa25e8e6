"""API Search: finding the tool for a need that is put in everyday words."""
