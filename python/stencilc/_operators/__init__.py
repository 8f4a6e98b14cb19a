"""Ready-made operators."""
