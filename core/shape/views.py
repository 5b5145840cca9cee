"""What is known about each image of a gallery."""

from dataclasses import dataclass


@dataclass(frozen=True)
class View:
    """One labelled image. Angles are in degrees, and None where the pose is not known."""

    file: str
    object: str
    category: str
    azimuth: float | None = None
    elevation: float | None = None
