"""Describing data and runs."""
