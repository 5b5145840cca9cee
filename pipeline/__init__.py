"""The Python API, and the settings, Luigi tasks and command line around it.

`__init__.pyi` lists the names. Each is imported when it is first used, so that `partgraph --help`
stays quick.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
