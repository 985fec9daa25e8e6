"""MultiAPI's files (Liu, Lin and Zhang, 2023), and files of the same kinds."""

from .catalogue import DEFINITIONS, DOMAINS, Function, read_catalogue, read_functions
from .deriving import RECIPES, STAND_INS
from .prompts import Prompts, read_prompts

__all__ = [
    "DEFINITIONS",
    "DOMAINS",
    "RECIPES",
    "STAND_INS",
    "Function",
    "Prompts",
    "read_catalogue",
    "read_functions",
    "read_prompts",
]
