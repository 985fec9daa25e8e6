"""What a model's tokens cost."""

from ..base import Price
from .library import import_litellm
from .route import listed_facts


def listed_price(name: str, api_base: str | None = None) -> Price | None:
    """From litellm's table. It needs no key and sends nothing, but the first call takes seconds."""
    facts = listed_facts(import_litellm(), name, api_base)
    price = Price(*(1e6 * (facts.get(f"{way}_cost_per_token") or 0.0) for way in Price._fields))
    return price if any(price) else None
