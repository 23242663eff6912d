"""Supervised classification: examples from labels, methods that learn from them, models and maps."""
