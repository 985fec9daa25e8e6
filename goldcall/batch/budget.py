"""The cost limit."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from goldcall.agent import Price, listed_price
from goldcall.dialogues import Usage, UserError
from goldcall.store import AuxiliaryEntry, CheckpointEntry, ErrorEntry, StepEntry, read_entries

from ..assistants import roles_in, settings_for
from ..settings import RunOptions, Settings, is_free


@dataclass
class Budget:
    """A `kind` sets apart the requests whose costs are alike, such as one agent's."""

    limit: float
    spent: float = 0.0
    _paid: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    _answers: Counter[str] = field(default_factory=Counter)

    def add(self, usage: Usage, kind: str = "") -> None:
        """Count an answer that a request was made for."""
        self.spent += usage.cost or 0.0
        self._paid[kind] += usage.cost or 0.0
        self._answers[kind] += 1

    @property
    def used_up(self) -> bool:
        return self.spent >= self.limit

    def allows_another(self, in_flight: Counter[str]) -> bool:
        """Those in flight are expected to cost their kind's mean so far. None follows one whose kind has no mean."""
        expected = 0.0
        for kind, count in (+in_flight).items():
            if not self._answers[kind]:
                return False
            expected += count * self._paid[kind] / self._answers[kind]
        return self.spent + expected < self.limit


def given_price(settings: Settings, run_options: RunOptions, role: str = "") -> Price | None:
    """The user's price for the agent's model or a role's. `--price` covers a role only if it has the agent's model."""
    model = getattr(settings, role or "model")
    if is_free(model):
        return None
    price = run_options.role_prices.get(role) or (run_options.price if model == settings.model else None)
    return Price(*price) if price else None


def price_of(settings: Settings, run_options: RunOptions, role: str = "") -> Price | None:
    own = settings_for(role, settings) if role else settings
    if is_free(own.model):
        return Price(0.0, 0.0)
    return given_price(settings, run_options, role) or listed_price(own.model, own.api_base)


def required_price(settings: Settings, run_options: RunOptions, role: str = "") -> Price:
    if not (price := price_of(settings, run_options, role)):
        raise UserError(
            f"--max-cost cannot be kept, because the price of {getattr(settings, role or 'model')} is unknown. "
            f"Give it as --{role and f'{role}-'}price IN,OUT, in US dollars for a million tokens."
        )
    return price


def required_prices(settings: Settings, run_options: RunOptions) -> dict[str, Price]:
    """By role, with the agent's under the empty name."""
    return {role: required_price(settings, run_options, role) for role in ("", *roles_in(settings))}


def spending(journal: Path, prices: Mapping[str, Price]) -> float:
    """What a run's stored answers cost. `prices` stand in for those that were stored without a cost."""

    def cost(usage: Usage, role: str = "") -> float:
        return prices.get(role, prices[""]).of(usage) if usage.cost is None else usage.cost

    spent, held = 0.0, {}
    for entry in read_entries(journal) if journal.exists() else ():
        if isinstance(entry, CheckpointEntry):
            held[entry.repeat, entry.dialogue, entry.pending.step] = cost(entry.pending.usage)
        elif isinstance(entry, StepEntry):
            held.pop((entry.repeat, entry.attempt.dialogue, entry.attempt.step), None)
            spent += cost(entry.attempt.usage)
        elif isinstance(entry, AuxiliaryEntry):
            spent += cost(entry.consultation.reply.usage, entry.consultation.role)
        elif isinstance(entry, ErrorEntry) and entry.usage:
            spent += cost(entry.usage)
    return spent + sum(held.values())
