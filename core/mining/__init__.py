"""Mining a soft attributed pattern from a collection, and detecting it (Zhang et al.).

`start` makes a model from the user's examples, `iterate` improves it, `finish` settles its
parameters, and `detect` applies it to one scene.
"""

from partgraph.core.mining.detect import detect
from partgraph.core.mining.finish import finish, tau_sweep
from partgraph.core.mining.loop import iterate
from partgraph.core.mining.model import Model, Step, View
from partgraph.core.mining.settings import PRESETS, Mining
from partgraph.core.mining.start import start

VERSION = 1
"""Part of the cache keys; raise it when mining or detection changes its results."""

__all__ = [
    "PRESETS",
    "VERSION",
    "Mining",
    "Model",
    "Step",
    "View",
    "detect",
    "finish",
    "iterate",
    "start",
    "tau_sweep",
]
