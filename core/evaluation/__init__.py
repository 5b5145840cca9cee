"""Scores for mining and recognition, and the protocols that they are measured under."""
