"""One module a stage: read artifacts, map the core over them, commit one artifact."""
