"""Tasks: splits, what a model may see, heads, losses, scores and simple baselines."""
