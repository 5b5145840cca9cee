"""Draw the README's picture from the demo: the marked scene, each class's parts, and four others.

python benchmarks/readme_picture.py docs/demo.jpg [DEMO_OUT]

Given the folder of an earlier demo, it reuses that run's work.
"""

import sys
import tempfile

from partgraph.data.report.drawing import contact_sheet
from partgraph.pipeline import demo

with tempfile.TemporaryDirectory() as scratch:
    result = demo(sys.argv[2] if sys.argv[2:] else scratch)
    marked, *others = result
    patterns = [result.draw_pattern(name) for name in result.examples]
    pictures = [marked.draw(parts=False), *patterns, *(image.draw() for image in others[:4])]
    contact_sheet(pictures, columns=4).convert("RGB").save(sys.argv[1], quality=85)
