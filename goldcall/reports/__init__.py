"""Reports on stored runs: steps, error analysis, comparisons and exports."""
