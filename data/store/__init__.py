"""What partgraph keeps: the cache, output folders, models and indexes."""
