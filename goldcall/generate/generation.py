"""Running the stages' jobs, several at a time, until the folder has its dialogues or there is cause to stop."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import AsyncExitStack
from itertools import chain, count
from pathlib import Path

from goldcall.agent import Emit, ModelError, Stopped, Working
from goldcall.dialogues import DATASETS, FileError, UserError

from ..batch.budget import Budget, spending
from ..settings import RunOptions
from .crew import Crew
from .designing import AT_ONCE, Designing
from .folder import Folder
from .held_out import HeldOut
from .ledger import Ledger, Outcome
from .live import Live
from .order import AGENTS, REASONS, Dropped, Order
from .prompting import Prompts
from .report import Report, report_of
from .sources import Source, open_source
from .writing import Writing

Work = Callable[[str, int], Awaitable[Outcome]]

_TRIES_AT_A_DOMAIN = 3
_NOUNS = {"domains": "domain", "apis": "API", "dialogue": "dialogue"}


class Generation:
    """A new Generation on the same folder carries on where the last one stopped."""

    def __init__(self, order: Order, out: Path, run_options: RunOptions | None = None) -> None:
        self.order, self.run_options, self.folder = order, run_options or RunOptions(), Folder(out)
        self.ledger = Ledger()
        self._prompts = Prompts(order.prompts)
        self._crew = Crew(order, self.run_options, self._prompts, self.ledger)
        self._pool = self._crew.pool
        self._changed: Callable[[], None] = lambda: None
        self._live: Live | None = None
        self.stage = ""
        self.changes: list[str] = []
        """How the order differs from the one that this folder was last run with."""
        self.errors: list[str] = []
        """Of the requests that got no answer this time."""
        self.barren = False
        """It stopped because the model wrote nothing usable."""

    @property
    def stopped(self) -> str | None:
        return self._pool.brake.reason

    @property
    def left_standing(self) -> list[str]:
        """In words, the live calls whose effects may remain."""
        return self._live.record.left if self._live else []

    @property
    def progress(self) -> tuple[int, int]:
        ledger = self.ledger
        if self.stage == "domains":
            return len(ledger.domains), self.order.domains_wanted
        return (len(ledger.tools), len(ledger.domains)) if self.stage == "apis" else (len(ledger.kept), self._wanted)

    def stop(self, grace: float | None = None) -> None:
        """Ask no more. `run` returns when the answers in flight are stored, or after `grace` seconds."""
        self._pool.stop(grace)

    async def run(self, changed: Callable[[], None] = lambda: None, emit: Emit | None = None) -> Report:
        """`changed` is called after each job; `emit` hears of what is being loaded."""
        self._changed = changed
        async with AsyncExitStack() as stack:
            source = await open_source(self.order, stack)
            if emit:
                emit(Working("Reading the evaluation suites"))
            held_out = await asyncio.to_thread(HeldOut, self.order.avoid, self.order.data)
            if source.suite:
                held_out.add(source.suite)
            elif self.order.data:
                _check_data(Path(self.order.data), held_out)
            journal, self.changes = self.folder.open(self.order, self._prompts, source)
            stack.enter_context(journal)
            self.ledger.open(journal)
            if toolset := source.live_toolset:
                self._live = Live(toolset, self.ledger)
                await self._live.record.roll_back()  # what a killed generation left
            try:
                if len(self.ledger.kept) < self._wanted:
                    await self._prepare(source, journal.path, stack, emit)
                    await self._stages(source, held_out)
            except UserError as error:
                if not self.ledger.fresh:
                    raise
                self._pool.brake.stop(str(error))  # the command was sound, and then the quota ran out, say
            report = report_of(self.order, self.folder.path, self.ledger, source, held_out)
            report.left_standing = self.left_standing
            self.folder.write(self.ledger, source, report)
            return report

    @property
    def _wanted(self) -> int:
        return self.order.dialogues

    async def _prepare(self, source: Source, journal: Path, stack: AsyncExitStack, emit: Emit | None) -> None:
        agents = AGENTS if self._designs(source) else AGENTS[2:]
        if self.run_options.max_cost is not None:
            prices = await asyncio.to_thread(self._crew.prices, agents)
            self._pool.budget = Budget(self.run_options.max_cost, spending(journal, prices | {"": prices["writer"]}))
        await self._crew.load(agents, stack, emit)

    def _designs(self, source: Source) -> bool:
        """No API is added once a dialogue is begun, so a search that found its API then will always find it."""
        return source.designed and not (self.ledger.stage("dialogue") or self.ledger.begun("dialogue"))

    async def _stages(self, source: Source, held_out: HeldOut) -> None:
        ledger = self.ledger
        if self._designs(source):
            await self._design(Designing(self._crew, ledger, held_out, self.order.domains_wanted, self.order.seed))
        if self._pool.may_ask():
            writing = Writing(self.order, self._crew, ledger, held_out, source.topics(ledger), self._live)
            if why := await self._work("dialogue", count(1), writing.write, lambda: self._wanted - len(ledger.kept)):
                self._give_up(why)

    async def _design(self, designing: Designing) -> None:
        """With fewer domains than wanted it goes on; with none, or with no API, it stops."""
        ledger, wanted = self.ledger, self.order.domains_wanted
        if not (ledger.stage("apis") or ledger.begun("apis")):
            why = await self._work(
                "domains", count(1), designing.propose, lambda: -((len(ledger.domains) - wanted) // AT_ONCE)
            )
            if why and not ledger.domains:
                self._give_up(why)
        size, why = len(ledger.domains), ""
        for turn in count():
            if why or not self._pool.may_ask() or (turn >= _TRIES_AT_A_DOMAIN and ledger.tools):
                break
            lacking = [turn * size + at for at, each in enumerate(ledger.domains, 1) if each.name not in ledger.tools]
            if due := [number for number in lacking if f"apis-{number}" not in ledger.outcomes]:
                why = await self._work("apis", due, designing.design, lambda: size)
                if turn >= _TRIES_AT_A_DOMAIN - 1 and not ledger.tools:
                    why = why or self._why("apis", list(ledger.stage("apis").values()))
        if why and not ledger.tools:
            self._give_up(why)

    async def _work(self, stage: str, numbers: Iterable[int], work: Work, room: Callable[[], int]) -> str:
        """Run a stage's jobs, no more at once than `room` says may be needed. If it gives up, it says why."""
        self.stage, busy = stage, 0
        jobs, landed = self._jobs(stage, numbers), asyncio.Event()
        # A model with a low yield is given ten times its usual number of tries, lest chance alone end the run.
        least = self.order.patience if stage == "dialogue" else -(-self.order.patience // 2)
        earlier = [each.usable for each in self.ledger.stage(stage).values()]
        tries, usable = len(earlier), sum(earlier)
        dry: list[Outcome] = []

        def hopeless() -> bool:
            return len(dry) >= max(least, 10 * (tries - len(dry)) / usable if usable else 0)

        async def worker(_: int) -> None:
            nonlocal busy, tries, usable
            while self._pool.may_ask():
                if busy and (hopeless() or busy >= room()):  # drops come back first, so those in flight are awaited
                    landed.clear()
                    await landed.wait()
                    continue
                if hopeless() or room() <= 0 or not (number := next(jobs, None)):
                    return
                busy += 1
                try:
                    outcome = await self._one(f"{stage}-{number}", number, work)
                except Stopped:
                    return
                finally:
                    busy -= 1
                    landed.set()
                if (job := f"{stage}-{number}") not in self.ledger.outcomes and self.ledger.unanswered[job] > 1:
                    continue  # a resumption begins with all those ever refused, and they are no run of bad luck
                tries, usable = tries + 1, usable + outcome.usable
                dry[:] = [] if outcome.usable else [*dry, outcome]
                self._changed()
                await asyncio.sleep(0)

        self._changed()
        await self._pool.run(range(min(self._pool.concurrency, room())), worker)
        return self._why(stage, dry) if hopeless() else ""

    def _jobs(self, stage: str, numbers: Iterable[int]) -> Iterator[int]:
        """Those that are partly paid for come first."""
        begun = [int(job.rpartition("-")[2]) for job in self.ledger.begun(stage)] * (stage != "apis")
        fresh = (each for each in numbers if each not in begun and f"{stage}-{each}" not in self.ledger.outcomes)
        return chain(begun, fresh)

    async def _one(self, job: str, number: int, work: Work) -> Outcome:
        try:
            outcome = await work(job, number)
        except Dropped as drop:
            outcome = Outcome(drops=[(drop.reason, drop.detail)])
        except Stopped:
            raise
        except ModelError as error:  # not settled, so that resuming asks again
            self.errors.append(str(error))
            self.ledger.failed(job, error)
            return Outcome(drops=[("no answer", str(error))])
        self.ledger.settle(job, outcome)
        return outcome

    def _why(self, stage: str, dry: list[Outcome]) -> str:
        drops = [drop for outcome in dry for drop in outcome.drops]
        reasons = Counter(reason for reason, _ in drops).most_common()
        counts = "; ".join(f"{times} {reason} ({REASONS.get(reason, 'see below')})" for reason, times in reasons)
        last = f" The last: {drops[-1][1]}" if drops else ""
        return f"{len(dry)} tries in a row gave no usable {_NOUNS[stage]}: {counts}.{last}"

    def _give_up(self, why: str) -> None:
        self.barren = self.stopped is None
        self._pool.brake.stop(why)


def _check_data(folder: Path, held_out: HeldOut) -> None:
    """A slip in it would leave its benchmark unchecked for overlap."""
    if not (folder.expanduser().exists() and {*held_out.checked} & {*DATASETS}):
        raise FileError(folder, f"--data must hold the files of one of {', '.join(DATASETS)}")
