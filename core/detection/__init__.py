"""Where objects are: the searches that guide the miner, and that apply its models.

`start` makes a class's first model, `partgraph.core.mining.mine` improves it under the guidance of
`search_for`, `finish` prepares it for detection, and `detect` applies it to one scene.
"""

from partgraph.core.detection.detect import detect
from partgraph.core.detection.finish import finish
from partgraph.core.detection.searches import search_for
from partgraph.core.detection.start import start

VERSION = 2
"""Part of the cache keys; raise it when mining or detection changes its results."""

__all__ = ["VERSION", "detect", "finish", "search_for", "start"]
