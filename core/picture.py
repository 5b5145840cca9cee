"""A decoded image, as the front ends take it."""

from dataclasses import dataclass

from partgraph.core.arrays import Array


@dataclass(frozen=True)
class Camera:
    """Pinhole intrinsics in pixels of the original image, with pixel centres at whole numbers."""

    fx: float
    fy: float
    cx: float
    cy: float


@dataclass(frozen=True)
class Picture:
    """Upright pixels, which may be fewer than the original's.

    Attributes:
        pixels: (height, width, 3) uint8 RGB.
        size: Width and height of the original image. All coordinates refer to it.
        depth: (original height, original width) float32 metres, NaN in holes.
        camera: Intrinsics, given together with `depth`.
    """

    pixels: Array
    size: tuple[int, int]
    depth: Array | None = None
    camera: Camera | None = None

    @classmethod
    def of(cls, pixels: Array) -> "Picture":
        """Wrap full-size RGB pixels."""
        return cls(pixels, (pixels.shape[1], pixels.shape[0]))
