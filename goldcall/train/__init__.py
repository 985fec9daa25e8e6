"""Fine-tuning on a suite's gold turns. Only `tuning` and what it imports need the `train` extra."""
