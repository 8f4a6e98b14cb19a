"""Prepares the process for the compiled module. It is imported first."""

import os
import sys

# The first libstdc++ to be loaded serves all. A conda environment's packages need its own, newer one.
_own_library = os.path.join(sys.base_prefix, "lib", "libstdc++.so.6")
if os.path.isdir(os.path.join(sys.base_prefix, "conda-meta")) and os.path.exists(_own_library):
    import ctypes

    ctypes.CDLL(_own_library)
