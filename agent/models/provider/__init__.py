"""Any model that litellm can reach. Importing this package does not import litellm."""

from ..base import Price
from .keys import endpoint, public_url, scrub, usable_models
from .model import ProviderModel
from .pacing import RetryPolicy
from .prices import listed_price
from .requests import estimate_tokens

__all__ = [
    "Price",
    "ProviderModel",
    "RetryPolicy",
    "endpoint",
    "estimate_tokens",
    "listed_price",
    "public_url",
    "scrub",
    "usable_models",
]
