"""Shapes as recognition keeps them, and its results."""
