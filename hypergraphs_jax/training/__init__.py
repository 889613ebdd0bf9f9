"""The one training loop. It touches no file and prints nothing."""
