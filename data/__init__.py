"""Bytes to arrays and back: images, annotations, weights and the Zarr store."""
