"""Where objects are: the searches that guide the miner, and that apply its models.

`classify` learns which of OWL-ViT's proposals are objects, and crops the sure ones. From those or
from whole graphs, `start` makes a class's first model, `partgraph.core.mining.mine` improves it
under the guidance of `search_for`, and `finish` prepares it. `with_point_models` learns the user's
points. `detect` applies all to one scene.
"""

from partgraph.core.detection.classify import classify
from partgraph.core.detection.detect import detect
from partgraph.core.detection.finish import finish
from partgraph.core.detection.point_training import with_point_models
from partgraph.core.detection.searches import search_for
from partgraph.core.detection.start import start

VERSION = 23
"""Part of the cache keys; raise it when mining or detection changes its results."""

__all__ = ["VERSION", "classify", "detect", "finish", "search_for", "start", "with_point_models"]
