"""The cost limit."""

from dataclasses import dataclass
from pathlib import Path

from goldcall.agent import Price, listed_price
from goldcall.dialogues import Usage, UserError
from goldcall.store import Answered, Consulted, read_entries

from ..settings import Settings, is_free
from .conduct import Conduct


@dataclass
class Budget:
    limit: float
    spent: float = 0.0
    _paid: float = 0.0
    _answers: int = 0

    def add(self, usage: Usage) -> None:
        """Count an answer that a request was made for."""
        self.spent += usage.cost or 0.0
        self._paid += usage.cost or 0.0
        self._answers += 1

    @property
    def used_up(self) -> bool:
        return self.spent >= self.limit

    def allows_another(self, in_flight: int) -> bool:
        """Those in flight are expected to cost the mean so far. Until there is a mean, they go one at a time."""
        if not self._answers:
            return not in_flight
        return self.spent + in_flight * self._paid / self._answers < self.limit


def price_of(settings: Settings, conduct: Conduct) -> Price | None:
    if is_free(settings.model):
        return Price(0.0, 0.0)
    return conduct.price or listed_price(settings.model, settings.api_base)


def required_price(settings: Settings, conduct: Conduct) -> Price:
    if price := price_of(settings, conduct):
        return price
    raise UserError(
        f"--max-cost cannot be kept, because the price of {settings.model} is unknown. "
        "Give it as --price IN,OUT, in US dollars for a million tokens."
    )


def spending(journal: Path, price: Price) -> float:
    """What a run's stored answers cost. `price` stands in for those that were stored without a cost."""
    entries = read_entries(journal) if journal.exists() else ()
    paid = (entry for entry in entries if isinstance(entry, Answered | Consulted))
    usages = ((entry.attempt if isinstance(entry, Answered) else entry.consultation).reply.usage for entry in paid)
    return sum(price.of(usage) if usage.cost is None else usage.cost for usage in usages)
