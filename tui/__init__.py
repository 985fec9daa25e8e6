"""The user interfaces: the command line, the TUI and the line shell."""

import gc
from typing import NoReturn

__all__ = ["main"]


def main() -> NoReturn:
    gc.disable()  # importing makes many objects and frees none
    from .cli.main import main

    gc.freeze()
    gc.enable()
    main()
