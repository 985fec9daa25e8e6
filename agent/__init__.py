"""Who acts: models, prompt formats and the loop."""
