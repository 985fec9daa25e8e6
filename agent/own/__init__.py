"""A user's own agent, which runs its own loop for a whole user turn."""
