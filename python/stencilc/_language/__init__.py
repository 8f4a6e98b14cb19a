"""Expressions, statements and programs."""
