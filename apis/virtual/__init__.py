"""StableToolBench's virtual API server. `web` offers it over HTTP, and is imported only by those who serve."""

from .answers import Answer, Origin, hit_rate
from .pool import Pool
from .real import RealServer
from .server import VirtualServer
from .simulator import Ask

__all__ = ["Answer", "Ask", "Origin", "Pool", "RealServer", "VirtualServer", "hit_rate"]
