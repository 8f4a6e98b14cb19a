"""Kernels and the ways to run them, ranks, and files."""
