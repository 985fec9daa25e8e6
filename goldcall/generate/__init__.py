"""Five agents that write training dialogues, after API-Bank (Li et al., EMNLP 2023)."""
