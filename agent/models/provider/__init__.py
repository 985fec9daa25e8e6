"""Any model that litellm can reach. Importing this package does not import litellm."""

from .keys import public_url, usable_models
from .model import ProviderModel
from .pacing import Patience

__all__ = ["Patience", "ProviderModel", "public_url", "usable_models"]
