"""The algorithms: arrays in, arrays out. No files, schedulers or printing."""
