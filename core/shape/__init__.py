"""Recognition of shapes and their pose from blob graphs (Shokoufandeh et al., CVIU 2006).

`graph.blob_graph` describes an image. `aligned.AlignedRecognizer`, the default, and
`dag.DagRecognizer`, the paper's matcher, rank a gallery's graphs against a query's. `locate.locate`
finds the figure where the backdrop is not plain.
"""

VERSION = 4
"""Raise it when graphs or rankings change, so that cached ones are not reused."""
