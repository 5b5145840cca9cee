"""From a box, or from clicks, to a mask. docs/masks.md describes the method."""

VERSION = 2
"""Raise it when a change alters the masks that the same encodings give."""
