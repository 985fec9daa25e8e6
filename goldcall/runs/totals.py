"""A batch's running totals, and the summary that they make: scores, errors, usage and notes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass

from goldcall.agent import AGENT_PREFIX, FUNCTION_PREFIX, RECORDING, Price, read_recording, recovery_note
from goldcall.dialogues import Attempt, Dialogue, SampleScore, Usage, Verdict
from goldcall.store import Imported, ScoreEntry, SuiteInfo

from ..scoring.gold import STOP_SEQUENCE_NOTE
from ..scoring.stats import Scoreboard, add_group_means, nest_counts
from ..scoring.summary import Conversations, Steps, Summary, UncertainTotals, edit_outcome, search_summary
from ..scoring.writes import ADDED_PARTS
from ..settings import Settings
from ..step import search_plan
from ..suites import benchmarks
from .agents import AGENT
from .client import CACHED
from .imported_suite import CUT_SHORT_PART

CHANGED_VERDICTS = "Answers whose verdict is not the one stored with them"
SAME_REPEATS = "The temperature is 0, which some models refuse or ignore. Raise --temperature to be sure of sampling."


class Spending:
    def __init__(self) -> None:
        self.known_cost = 0.0
        """In dollars, of the replies that have a cost."""
        self._input_tokens = self._output_tokens = 0
        self._unpriced: dict[str, Usage] = {}

    def add(self, role: str, usage: Usage) -> None:
        self._input_tokens += usage.input_tokens
        self._output_tokens += usage.output_tokens
        if usage.cost is None:
            self._unpriced[role] = self._unpriced.get(role, Usage()).plus(usage)
        else:
            self.known_cost += usage.cost

    @property
    def usage(self) -> Usage:
        """Its cost is None if any reply had none. It is rounded, so that the order of the replies leaves no trace."""
        return Usage(self._input_tokens, self._output_tokens, None if self._unpriced else round(self.known_cost, 9))

    def cost_at(self, prices: Mapping[str, Price]) -> float:
        """The cost with these prices, by role, for the replies that have none. An unknown role has the agent's."""
        unpriced = ((prices.get(role) or prices[AGENT]).of(usage) for role, usage in self._unpriced.items())
        return self.known_cost + sum(unpriced)


class Totals:
    def __init__(self, settings: Settings, info: SuiteInfo) -> None:
        self._settings, self._info = settings, info
        self.spending = Spending()
        self.steps = 0
        self.episodes = 0
        """The complete ones."""
        self.duplicate_steps = 0
        """Stored steps that were skipped, because the journal had them already."""
        self.changed_verdicts = 0
        """Stored steps whose verdict has another status when re-scored."""
        self.changed_episodes = 0
        """Episodes whose scores differ from the logged ones when re-scored."""
        self._uncertain = UncertainTotals()
        self._board = Scoreboard()
        imported = info.imported or Imported({})
        counts = {imported.counts[id_] for id_ in imported.counts.keys() - {*imported.unmatched}}
        self._repeats = settings.repeats if len(counts) <= 1 else 1  # pass^k needs k conversations for every dialogue
        self._passes = _PassAtK(1 if info.every_pass_k else self._repeats, info)
        self._errors: Counter[str] = Counter()
        self._notes: Counter[str] = Counter()
        self._has_stop_sequence = False
        self._table_cells: Counter[tuple[str, str, str]] = Counter()

    @property
    def headline(self) -> float | None:
        """The headline metric over the complete episodes; None in a suite that has no overall score."""
        return self._board.mean(self._info.metric, self._info.rules) if self._info.overall else None

    def add_step(self, attempt: Attempt) -> None:
        self.steps += 1
        if error_class := attempt.verdict.counted_error:
            self._errors[error_class] += 1
        if attempt.reply.notes:
            self._notes.update(set(attempt.reply.notes))
        if attempt.verdict.undecided:
            self._notes[attempt.verdict.undecided] += 1
        if attempt.edit:
            self._notes[edit_outcome(attempt)] += 1
        if "stop" in attempt.request.settings and attempt.model != "gold":
            self._has_stop_sequence = True
        if attempt.reply.cut_off:
            self._notes["Cut off by the token limit; raise --max-tokens"] += 1
        if note := recovery_note(attempt.turn):
            self._notes[note] += 1

    def replace_verdict(self, before: Verdict, after: Verdict) -> None:
        """Count a step under the verdict that a review gave it."""
        self._errors -= Counter(filter(None, [before.counted_error]))
        self._errors += Counter(filter(None, [after.counted_error]))
        self._notes -= Counter(filter(None, [before.undecided]))
        self._notes += Counter(filter(None, [after.undecided]))

    def note_missing_secret(self, name: str) -> None:
        self._notes[f"Not re-scored, for lack of the value that {name} had in the run"] += 1

    def add_episode(self, dialogue: Dialogue, entry: ScoreEntry) -> None:
        self.episodes += 1
        scores = [*entry.scores, *self._passes.add(dialogue.id, entry.scores)]
        self._board.add(dialogue.group, dialogue.id, scores, dialogue.tags)
        self._table_cells.update(entry.counts)
        self._uncertain.add(entry)

    def summary(
        self,
        run: str,
        *,
        complete: bool,
        steps: Steps,
        usage: Usage,
        gold_searches: tuple[str, int, int] | None,
        partial: Sequence[tuple[Dialogue, ScoreEntry]],
    ) -> Summary:
        """`partial` are the scores of incomplete episodes, which count in the summary but not in the totals."""
        settings, info, board, uncertain = self._settings, self._info, self._board, self._uncertain
        if partial or info.every_pass_k:
            board, uncertain = deepcopy((board, uncertain))
        for dialogue, entry in partial:
            board.add(dialogue.group, dialogue.id, entry.scores, dialogue.tags)
            uncertain.add(entry)
        if info.every_pass_k:
            board.add_pass_rates(info.metric, info.rules)
        scores = board.scores(info.groups, always=[(metric, info.rules) for metric in info.leading or (info.metric,)])
        if all(score.metric != "search_accuracy" for score in scores):  # then there is nothing to tell apart
            scores = [score for score in scores if score.metric != "call_accuracy"]
        shown = add_group_means(scores, info.averaged)
        tables, notes = nest_counts(self._table_cells), self._settings_notes()
        if benchmark := benchmarks().get(info.name):
            shown = benchmark.select_scores(shown)
            notes += benchmark.describe_counts(tables)
        return Summary(
            run=run,
            suite=settings.suite,
            provenance=info.provenance,
            leading=info.leading,
            model=settings.model,
            scripted=settings.model == "gold",
            imported=_count_conversations(info.imported) if info.imported else None,
            constrained=settings.constrain,
            format=settings.format,
            mode=settings.mode,
            repeats=self._repeats,
            complete=complete,
            steps=steps,
            metric=info.metric,
            judge=settings.judge,
            scores=shown,
            tables=tables,
            errors=dict(sorted(self._errors.items(), key=lambda item: (-item[1], item[0]))),
            uncertain=uncertain.summary(),
            search=search_summary(gold_searches, self._errors),
            usage=usage,
            cached=self._notes[CACHED],
            notes=[*notes, *info.notes_for(*{score.rules for score in scores}), *self._count_notes()],
        )

    def _settings_notes(self) -> list[str]:
        settings, notes = self._settings, []
        if self._info.imported:
            return _describe_import(self._info.imported)
        if settings.model == "gold":
            notes.append("gold is a scripted model that writes the gold turns: its scores check the harness.")
        elif settings.model == RECORDING:
            notes.append(f"This replays a recording of {read_recording().model}. No model ran.")
        elif settings.constrain:
            notes.append("The output was held to the APIs' schemas (--constrain), which rules out errors of format.")
        if settings.user:
            notes.append(f"{settings.user} played the user, so these scores depend on that model too.")
        if has_same_repeats(settings):
            notes.append(SAME_REPEATS)
        # A score that took several tries must not be mistaken for a first try's.
        plan = search_plan(settings, self._info)
        if plan and plan.strategy == "dfs":
            limits = f"to depth {plan.depth} and {plan.requests} requests"
            notes.append(f"Depth-first search (DFSDT) of width {plan.tries}, {limits}.")
        elif plan and plan.tries > 1:
            notes.append(f"ReAct with up to {plan.tries} attempts, to depth {plan.depth}.")
        return notes

    def _count_notes(self) -> list[str]:
        notes = [f"{note} ({count} of {self.steps} answers)" for note, count in sorted(self._notes.items())]
        if self._has_stop_sequence:
            notes.append(STOP_SEQUENCE_NOTE)
        if count := self.duplicate_steps:
            notes.append(f"Answers in the journal whose step had one already: {count}. Each step's first is scored.")
        if count := self.changed_verdicts:
            notes.append(f"{CHANGED_VERDICTS}: {count}. The rules or APIs differ.")
        elif count := self.changed_episodes:  # an end state has a score but no verdict
            notes.append(f"Dialogues whose scores are not the logged ones: {count}. The rules, APIs or tables differ.")
        return notes


def has_same_repeats(settings: Settings) -> bool:
    """Whether the run is repeated with no sampling. A function or an agent chooses its own temperature."""
    is_users_own = settings.model.startswith((FUNCTION_PREFIX, AGENT_PREFIX))
    return settings.repeats > 1 and settings.sampling["temperature"] == 0 and not is_users_own


def _count_conversations(imported: Imported) -> Conversations:
    total, unmatched = sum(imported.counts.values()), len(imported.unmatched)
    return Conversations(total, total - unmatched, unmatched)


def _describe_import(imported: Imported) -> list[str]:
    counts = _count_conversations(imported)
    notes = [f"Recorded conversations: {counts.conversations:,}. They were imported, and no model ran."]
    if not imported.has_suite:
        return [*notes, "They were imported with no --suite, so they have no score."]
    if counts.unmatched:
        notes.append(f"Conversations that match no dialogue, and are in no score: {counts.unmatched:,}.")
    if imported.left_out:
        notes.append(f"Dialogues that have no conversation, and are in no score: {imported.left_out:,}.")
    return notes


@dataclass(slots=True)
class _Repeats:
    """One metric's scores over the repeats of one dialogue."""

    items: list[SampleScore]
    """The first repeat's, in the order of the gold calls."""
    times_right: list[int]
    count: int = 0
    with_errors: int = 0
    with_added_errors: int = 0
    """The repeats with an error that stands for no gold turn, such as an unrequested write."""
    items_differ: bool = False
    """Some repeat left an item unscored that another did not, as where a rubric has no judge."""

    def add(self, items: Sequence[SampleScore], has_added_error: bool) -> None:
        self.count += 1
        self.with_errors += has_added_error or any(item.value != 1 for item in items)
        self.with_added_errors += has_added_error
        self.items_differ |= len(items) != len(self.items)
        if not self.items_differ:
            self.times_right = [n + (item.value == 1) for n, item in zip(self.times_right, items, strict=True)]

    def results(self) -> Iterator[tuple[str, bool, tuple[str, ...]]]:
        """The sign, @ or ^, the value and the groups of each score. If the items differ, it can fail but not pass."""
        failures = self.with_errors if self.items_differ else self.with_added_errors
        if failures == self.count:
            yield "@", False, ()
        if failures:
            yield "^", False, ()
        if not self.items_differ:
            for item, right in zip(self.items, self.times_right, strict=True):
                yield "@", right > 0, item.groups
                yield "^", right == self.count, item.groups


class _PassAtK:
    """pass@k and pass^k: whether a call, or a whole dialogue, is right in any or in all of a run's k repeats."""

    def __init__(self, repeats: int, info: SuiteInfo) -> None:
        self._k, self._rules = repeats, info.rules
        self._prefixes = {info.metric: "", "dialogue_accuracy": "dialogue_"}
        self._repeats: dict[tuple[str, str], _Repeats] = {}

    def add(self, dialogue: str, scores: Sequence[SampleScore]) -> Iterator[SampleScore]:
        """Take a complete episode's scores. The k-th repeat yields the new ones."""
        if self._k == 1:
            return
        for metric, prefix in self._prefixes.items():
            counted = [score for score in scores if score.metric == metric and score.rules == self._rules]
            items = [score for score in counted if score.part not in (*ADDED_PARTS, CUT_SHORT_PART)]
            repeats = self._repeats.setdefault((dialogue, metric), _Repeats(items, [0] * len(items)))
            repeats.add(items, has_added_error=len(items) < len(counted))
            if repeats.count == self._k:
                for sign, passed, groups in self._repeats.pop((dialogue, metric)).results():
                    yield SampleScore(f"{prefix}pass{sign}{self._k}", passed, self._rules, groups=groups)
