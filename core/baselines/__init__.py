"""Rival methods, for comparison."""
