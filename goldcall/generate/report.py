"""What a generation kept and dropped, how that is spread, and what it cost."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from goldcall.dialogues import SEARCH, Usage

from .held_out import HeldOut
from .ledger import Ledger
from .order import AGENTS, Order
from .sources import Source

VERSION = 1
ORIGIN = "model-written"


class Stage(Struct):
    kept: int
    dropped: dict[str, int]
    """By reason."""


class Work(Struct):
    models: list[str]
    answers: int
    usage: Usage


class Report(Struct, kw_only=True):
    version: int = VERSION
    out: str
    open_with: list[str]
    """The options that open it as a suite."""
    origin: str = ORIGIN
    complete: bool
    wanted: int
    kept: int
    dropped: dict[str, int]
    calls: int
    """Searches included."""
    searches: int
    results: str
    """`run` if the calls were really run, and `model-written` if not."""
    domains: Stage
    apis: Stage
    spread: dict[str, dict[str, int]]
    """Dialogues by level, by domain, by API called and, with an aim, by kind of error."""
    agents: dict[str, Work]
    usage: dict[str, float | None]
    cost_per_dialogue: float | None
    checked_against: list[str]
    notes: list[str]
    left_standing: list[str] = []
    """The live calls that could not be rolled back."""


def report_of(order: Order, out: Path, ledger: Ledger, source: Source, held_out: HeldOut) -> Report:
    dialogues = [outcome.dialogue for outcome in ledger.kept if outcome.dialogue]
    called = [call.name for dialogue in dialogues for call in dialogue.calls]
    usage = ledger.usage
    cost = None if usage.cost is None else round(usage.cost, 9)
    spread = {
        "levels": dict(sorted(Counter(dialogue.group for dialogue in dialogues).items())),
        "domains": _counted(outcome.domain for outcome in ledger.kept),
        "apis": _counted(name for each in dialogues for name in {call.name for call in each.calls} - {SEARCH}),
        "errors": _counted(tag.removeprefix("aim-") for dialogue in dialogues for tag in dialogue.tags),
    }
    spent = {agent: ledger.spent[agent] for agent in AGENTS if agent in ledger.spent}
    return Report(
        out=str(out),
        open_with=["--suite", str(out), *source.options],
        complete=len(dialogues) >= order.dialogues,
        wanted=order.dialogues,
        kept=len(dialogues),
        dropped=_dropped(ledger, "dialogue"),
        calls=len(called),
        searches=called.count(SEARCH),
        results="run" if source.real else ORIGIN,
        domains=Stage(len(ledger.tools) or len(ledger.domains), _dropped(ledger, "domains")),
        apis=Stage(sum(map(len, ledger.tools.values())), _dropped(ledger, "apis")),
        spread=spread,
        agents={agent: Work([*each.models], each.answers, each.usage) for agent, each in spent.items()},
        usage={"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens, "cost": cost},
        cost_per_dialogue=cost / len(dialogues) if cost is not None and dialogues else None,
        checked_against=held_out.checked,
        notes=_notes(order, ledger, source, held_out),
    )


def _notes(order: Order, ledger: Ledger, source: Source, held_out: HeldOut) -> list[str]:
    notes = [*source.notes]
    if source.designed and ledger.tools and len(ledger.tools) < order.domains_wanted:
        notes.append(f"{len(ledger.tools)} domains have APIs. None is added once the dialogues are begun.")
    if held_out.absent:
        notes.append(f"Not checked for overlap, as their files are not here: {', '.join(held_out.absent)}.")
    if unanswered := ledger.unanswered.total():
        notes.append(f"Requests that got no answer, and count neither as kept nor as dropped: {unanswered}.")
    answers = sum(each.answers for each in ledger.spent.values())
    return notes + [f"{note} ({count} of {answers} answers)" for note, count in sorted(ledger.notes.items())]


def _dropped(ledger: Ledger, stage: str) -> dict[str, int]:
    return _counted(drop.reason for drop in ledger.drops(stage))


def _counted(names: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(names).items(), key=lambda item: (-item[1], item[0])))
