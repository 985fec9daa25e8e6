"""How a run is carried out. None of this decides a request or a score, so all of it may change on resume."""

from msgspec import Struct

from goldcall.agent import Price, RetryPolicy


class RunOptions(Struct, frozen=True, kw_only=True):
    concurrency: int = 8
    timeout: float = 600.0
    retries: int = RetryPolicy.retries
    max_cost: float | None = None
    """US dollars, the run's earlier spending included."""
    price: Price | None = None
    """In place of litellm's, for the agent's model."""
    role_prices: dict[str, Price] = {}
    """The same for the assisting models, by role."""
    cache: bool = False
    scheduler: str | None = None
    """The address of a Dask scheduler, or `local`."""
