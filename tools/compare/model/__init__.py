"""The jobs of models.py."""
