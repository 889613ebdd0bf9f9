"""Classification: the task, and the way from outputs to probabilities and chosen classes."""
