"""What goes into SAM's decoder. Unlike the network's modules, this loads no runtime."""

from dataclasses import dataclass

from partgraph.core.arrays import Array

STRIDE = 32
"""Of the encoder's last stage. An image's sides are multiples of it."""

OFF, ON, TOP_LEFT, BOTTOM_RIGHT = range(4)
"""What a prompt's point says: that it is off or on the object, or a corner of its box."""


@dataclass(frozen=True)
class Encoding:
    """One image's features, as (rows, columns, depth) at strides of 4, 8 and 16 pixels."""

    fine: Array
    middle: Array
    coarse: Array
