"""The Python API, and the settings, Luigi tasks and command line around it."""
