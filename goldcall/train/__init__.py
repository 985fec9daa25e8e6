"""Fine-tuning on a suite's gold turns. Only `trainer` needs the `train` extra."""
