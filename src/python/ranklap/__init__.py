"""Timers and NVTX ranges for MPI programs, in one tree with those of compiled modules.

    with ranklap.region("solve"):
        ...

Run the program with RANKLAP_CONFIG=runtime-report to get a table of its regions.
"""

from . import _process  # noqa: F401 (it comes first, since it loads the runtime)
from ._function import function
from ._managers import ChannelManager, MpiChannelManager, bind_communicator, environment
from ._metadata import metadata
from ._native import Region, count, iteration, region, version

__version__ = version
__all__ = [
    "ChannelManager",
    "MpiChannelManager",
    "Region",
    "bind_communicator",
    "count",
    "environment",
    "function",
    "iteration",
    "metadata",
    "region",
]
