"""What runs any job: Luigi tasks, Dask workers, progress and the record of a run."""
