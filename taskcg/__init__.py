"""Task-based compositional generalisation: modules, splits, a small transformer, and sweeps.

`__init__.pyi` lists the public names. Each is imported when it is first used, so that a command
or an audit never waits for a library that it does not need.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
