"""Front ends, which turn pictures into graphs. Each is one module with a `FRONT_END`."""

from partgraph.core.features.base import FrontEnd, Network, front_end, pairwise, pairwise_rows

__all__ = ["FrontEnd", "Network", "front_end", "pairwise", "pairwise_rows"]
