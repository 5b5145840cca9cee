"""The errors that the API raises."""

from partgraph.core.errors import InputError, PartgraphError

__all__ = ["InputError", "PartgraphError"]
