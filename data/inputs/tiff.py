"""The first page of a TIFF file, in any layout and number type."""

import functools
import io
import logging
import math
from typing import Any

import numpy as np

from partgraph.data.inputs.samples import Samples

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

# Values of the tags PhotometricInterpretation, Compression and ExtraSamples.
_INVERTED, _GREY, _RGB, _PALETTE, _INKS, _YCBCR = 0, 1, 2, 3, 5, 6
_LZW, _OLD_JPEG, _JPEG = 5, 6, 7
_PREMULTIPLIED, _ALPHA = 1, 2


class TiffPage:
    """A page of which only the tags have been read.

    Attributes:
        size: The stored width and height.
        orientation: As in EXIF.
        decoded_bytes: The memory that `samples` needs for the page, or for one of its tiles.
    """

    def __init__(self, content: bytes) -> None:
        self._page: Any = _tifffile().TiffFile(io.BytesIO(content)).pages.first
        page, self._content = self._page, content
        self.size = int(page.imagewidth), int(page.imagelength)
        self.orientation = int(page.tags.valueof("Orientation", 1))
        numbers = max(math.prod(page.shaped), math.prod(page.chunks))
        self.decoded_bytes = numbers * (page.dtype.itemsize if page.dtype else 1)

    @property
    def is_supported(self) -> bool:
        """False for colour spaces such as Lab, and for a few old codecs. Pillow reads those."""
        page = self._page
        if page.compression == _OLD_JPEG or page.compression not in _tifffile().TIFF.DECOMPRESSORS:
            return False
        if page.photometric == _YCBCR:  # JPEG's decoder gives RGB.
            return bool(page.compression == _JPEG and page.planarconfig == 1)
        packed = page.bitspersample not in (1, 2, 4, 8, 16, 32, 64)
        if page.compression == _LZW and (packed or page.photometric == _INKS):
            return False  # `_planes` could not unpack the one, and would turn the other to RGB.
        return page.photometric in (_INVERTED, _GREY, _RGB, _PALETTE, _INKS)

    def samples(self) -> Samples:
        """The first three bands, or the first of fewer, and any band that is declared alpha."""
        page, bands = self._page, self._bands()
        first_extra = bands.shape[2] - len(page.extrasamples)
        roles = dict(enumerate(page.extrasamples, first_extra))
        if not roles and page.photometric == _RGB and bands.shape[2] == 4 and bands.itemsize == 1:
            roles = {3: _ALPHA}  # As OpenCV has written RGBA.
        opacity = next((n for n, role in roles.items() if role in (_PREMULTIPLIED, _ALPHA)), None)
        alpha = None if opacity is None else self._full_range(bands[..., opacity])
        if page.photometric == _PALETTE:
            palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            return Samples(palette.astype(np.uint8).take(bands[..., 0], axis=0), alpha)
        if page.photometric == _INKS and first_extra >= 4:
            return Samples(bands[..., :4], None, "inks", page.tags.valueof("InterColorProfile"))
        count = bands.shape[2] if opacity is None else opacity
        values = self._full_range(bands[..., : 3 if count >= 3 else 1])
        if page.photometric in (_INVERTED, _INKS):
            return Samples(values, alpha, "inverted")
        weighted = opacity is not None and roles[opacity] == _PREMULTIPLIED
        return Samples(values, alpha, "premultiplied" if weighted else "light")

    def _bands(self) -> Any:
        """(height, width, bands). tifffile would give zeros for what a cut file lacks."""
        page = self._page
        ends = [sum(pair) for pair in zip(page.dataoffsets, page.databytecounts, strict=True)]
        if len(ends) < math.prod(page.chunked) or max(ends) > len(self._content):
            raise ValueError("some of its data is missing")
        bands = np.moveaxis(self._planes()[:, 0], 0, 2).reshape(*self.size[::-1], -1)
        return np.abs(bands) if bands.dtype.kind == "c" else bands

    def _planes(self) -> Any:
        """tifffile's LZW decoder can crash the process on a damaged file. libtiff's raises."""
        import imagecodecs

        page = self._page
        if page.compression != _LZW:
            return page.asarray(squeeze=False, maxworkers=1)
        content = self._content if all(page.databytecounts) else self._without_gaps()
        return imagecodecs.tiff_decode(content, index=0).reshape(page.shaped)

    def _without_gaps(self) -> bytes:
        """The file with zeros for the blocks that GDAL leaves out, which libtiff would refuse."""
        import imagecodecs

        page = self._page
        blank = imagecodecs.lzw_encode(bytes(math.prod(page.chunks) * page.dtype.itemsize))
        blocks = zip(page.dataoffsets, page.databytecounts, strict=True)
        filled = [block if block[1] else (len(self._content), len(blank)) for block in blocks]
        file, kind = io.BytesIO(self._content + blank), "Tile" if page.is_tiled else "Strip"
        tags = _tifffile().TiffFile(file).pages.first.tags
        for name, values in zip(("Offsets", "ByteCounts"), zip(*filled, strict=True), strict=True):
            tags[kind + name].overwrite(values, dtype="I")
        return file.getvalue()

    def _full_range(self, values: Any) -> Any:
        """Values of 2 to 7 bits, which tifffile gives as bytes, from 0 to 255."""
        bits = self._page.bitspersample
        if values.dtype != np.uint8 or not isinstance(bits, int) or bits >= 8:
            return values
        return np.rint(values * np.float32(255 / (2**bits - 1))).astype(np.uint8)


@functools.cache
def _tifffile() -> Any:
    import tifffile

    # Without a handler, its remarks on odd tags would be printed amid the progress.
    logging.getLogger("tifffile").addHandler(logging.NullHandler())
    return tifffile
