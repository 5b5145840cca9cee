"""The verbs: each one's settings, its plan of tasks, and its Python function."""
