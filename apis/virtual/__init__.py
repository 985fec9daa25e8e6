"""StableToolBench's virtual API server."""

from .answers import Answer, Origin, hit_rate
from .listening import serving
from .manuals import Manuals
from .pool import Pool
from .real import RealServer
from .server import VirtualServer
from .simulator import Ask

__all__ = ["Answer", "Ask", "Manuals", "Origin", "Pool", "RealServer", "VirtualServer", "hit_rate", "serving"]
