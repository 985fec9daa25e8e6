"""What a run's scores say."""
