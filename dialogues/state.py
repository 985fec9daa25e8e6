"""Laying a dialogue's `state` over other state."""

import copy
from collections.abc import MutableMapping
from typing import Any


def lay_over(base: Any, overlay: Any) -> Any:
    """Return `base` with the overlay's values, changing neither.

    A mapping is merged key by key, into a mapping or an object's attributes. Anything else, an empty mapping
    included, replaces what was there.
    """
    if isinstance(base, set | tuple) and isinstance(overlay, list):
        return set(overlay) if isinstance(base, set) else tuple(overlay)
    if not isinstance(overlay, dict):
        return overlay
    if isinstance(base, MutableMapping):
        merged = copy.copy(base)
        if not overlay:
            merged.clear()
        has_number_keys = bool(base) and all(type(key) is int for key in base)
        for text, value in overlay.items():
            key = int(text) if has_number_keys and text.isdecimal() else text  # a file's keys are always text
            merged[key] = lay_over(base.get(key), value)
        return merged
    if not overlay or not (hasattr(base, "__dict__") or hasattr(base, "__slots__")):
        return overlay
    merged = copy.copy(base)
    for name, value in overlay.items():
        if name.startswith("_") or not hasattr(base, name):
            raise ValueError(f"{type(base).__name__} has no attribute {name}")
        object.__setattr__(merged, name, lay_over(getattr(base, name), value))  # it may be frozen
    return merged
