"""The bundled suite, which needs no download."""

from goldcall.dialogues import STARTER

from ..settings import Settings
from ._own import load_files
from ._suite import Suite


def load(settings: Settings) -> Suite:
    return load_files("starter", STARTER, settings, "The starter dialogues are model-written, and are not API-Bank's.")
