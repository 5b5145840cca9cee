"""Paths and URLs, file names, and text files."""
