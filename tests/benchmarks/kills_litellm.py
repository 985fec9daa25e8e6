"""The part `kills`, through litellm."""

import kills
from _rig import LITELLM, Rig, Rows


def measure(rig: Rig) -> Rows:
    return kills.measure(rig, *LITELLM)
