"""Draw the README's picture from the demo.

python benchmarks/readme_picture.py docs/demo.jpg
"""

import sys
import tempfile

from partgraph.data.report.drawing import contact_sheet
from partgraph.pipeline import demo

with tempfile.TemporaryDirectory() as folder:
    result = demo(folder)
    found = [image for image in result if image.best and image.name != result.example]
    empty = [image for image in result if not image.best]
    pictures = [result.draw_pattern(), *(image.draw() for image in found[:6] + empty[:1])]
    contact_sheet(pictures, columns=4).convert("RGB").save(sys.argv[1], quality=85)
