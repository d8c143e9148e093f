"""Condition-Aware Fourier Neural Operators: choose an FNO's modes from the data, and train it fast.

The public names are in __init__.pyi. They load on first use, so that `cafno --help` does not wait
for torch.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
