"""`python -m partgraph.pipeline` is the `partgraph` command."""

from partgraph.pipeline.cli.app import main

main()
