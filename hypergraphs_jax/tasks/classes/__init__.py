"""Classification: its baselines, and the way from outputs to chosen classes."""
