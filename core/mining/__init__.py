"""Mining a soft attributed pattern from graphs (Zhang et al.).

`mine` is the paper's loop. It knows no front end: where an object may be is told by a `Search`,
of which `partgraph.core.detection` has one for each kind of graph.
"""

from partgraph.core.mining.loop import mine
from partgraph.core.mining.settings import PRESETS, Mining
from partgraph.core.model import Model

__all__ = ["PRESETS", "Mining", "Model", "mine"]
