"""Contexts, our own arrays, and loans of other libraries' arrays."""
