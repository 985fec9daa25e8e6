"""API-Bank as a suite: its dataset, its scorer, and the paper's prompt format.

The headline scores follow the corrected rules, which are goldcall's own on the repaired gold calls. Where replies are
in the original's bracket syntax, the scores under the original rules are given too.
"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial

from msgspec.structs import replace

from goldcall.agent import Format, Observation, flag_hallucinated_result, is_overlong, read_reply, write_call
from goldcall.apis import Sandbox
from goldcall.dialogues import (
    AssistantMessage,
    AssistantTurn,
    Attempt,
    Dialogue,
    Episode,
    FileError,
    Mode,
    Reply,
    Request,
    SampleScore,
    ToolCalls,
    UserError,
    Verdict,
    did_you_mean,
    missing_files,
    read_manifest,
)
from goldcall.store import SuiteInfo, data_folder

from ...scoring.scorer import GoldScorer
from ...settings import Settings
from ...suite import Dataset, FormatRules, Suite, new_suite
from ..files import ChangedFiles, find_data
from . import MANIFEST
from .dataset import Aliases, ApiBankFiles, find_aliases, level_of, original_ids, repair_gold_calls, resolve_aliases
from .faulty_gold import Fault, find_faults
from .original_rules import OriginalCallScorer, score_original_reply
from .toolsets import assistant_toolset, planner_toolset

_USED_FOLDERS = ("lv1-lv2-samples/", "test-data/", "init_database/")
_ORIGINAL_RETRIEVER = "paraphrase-MiniLM-L3-v2"


@dataclass(frozen=True, kw_only=True)
class ApiBankDataset(Dataset):
    files: ApiBankFiles
    recorded: Mapping[str, Dialogue]
    """Every dialogue, selected or not, with its gold calls as recorded and not repaired."""
    aliases: Aliases

    def build_suite(self, settings: Settings) -> Suite:
        return new_suite(
            self,
            info=SuiteInfo(rules="corrected", weights=self._step_weights(), original_notes=self._original_notes()),
            scorer=ApiBankScorer(self.toolset, "corrected", dataset=self, has_judge=bool(settings.judge)),
            formats=FormatRules(quote_decimals=True, paper=self.paper_format),
        )

    def paper_format(self) -> Format:
        if not self.retrievers:
            raise UserError("--format paper sends the paper's prompts, searches included, so --search cannot be off.")
        prompts = cache(self.files.prompts)

        def find_prompt(dialogue_id: str, index: int) -> str:
            dialogue = self.recorded[dialogue_id]
            id_ = original_ids(dialogue)[dialogue.steps.index(index)][0]
            if (prompt := prompts(level_of(dialogue)).get((dialogue_id, id_))) is None:
                raise FileError(self.files.root / "test-data", f"there is no prompt for step {id_} of {dialogue_id}")
            return prompt

        return PaperFormat(find_prompt)

    def faults(self, episode: Episode) -> Mapping[int, Fault]:
        """The faults of the episode's gold calls, by their indexes. A chat has none."""
        return self._find_faults(episode.dialogue.id, episode.mode) if episode.dialogue.id in self.by_id else {}

    @cached_property
    def _find_faults(self) -> Callable[[str, Mode], Mapping[int, Fault]]:
        return cache(lambda id_, mode: find_faults(self.by_id[id_], self.toolset(self.by_id[id_]), mode))

    def original_verdict(self, dialogue: Dialogue, step: int, text: str) -> Verdict:
        """The original rules' verdict on the raw text of one step."""
        index, level = dialogue.steps[step], level_of(dialogue)
        if isinstance(gold := dialogue.turns[index], AssistantMessage):
            rouge_l = score_original_reply(level, gold.text, text)
            reason = f"ROUGE-L {rouge_l:.2f} against the gold reply, by the original's measure."
            return Verdict("unscored", reason, rouge_l=rouge_l)
        recorded = self.recorded[dialogue.id].turns[index]
        assert isinstance(recorded, ToolCalls)
        return self._original_scorers[level].verdict(recorded, text)

    def original_scores(self, dialogue: Dialogue, texts: Mapping[int, str]) -> Iterator[SampleScore]:
        """The original rules' scores for a dialogue's raw texts, which are keyed by the original's step ids."""
        recorded, level = self.recorded[dialogue.id], level_of(dialogue)
        calls: list[SampleScore] = []
        for index, ids in zip(recorded.steps, original_ids(recorded), strict=True):
            gold = recorded.turns[index]
            for text in (texts[id_] for id_ in ids if id_ in texts):
                if isinstance(gold, AssistantMessage):
                    yield SampleScore("rouge_l", score_original_reply(level, gold.text, text), "original")
                elif isinstance(gold, ToolCalls):
                    scorer = self._original_scorers[level]
                    right = scorer.verdict(gold, text).status == "right"
                    calls.append(SampleScore("accuracy", right, "original", ceiling=scorer.is_winnable(gold)))
        yield from calls
        if level == 3 and len(calls) == len(recorded.calls):
            all_right, winnable = all(score.value for score in calls), all(score.ceiling for score in calls)
            yield SampleScore("dialogue_accuracy", all_right, "original", ceiling=winnable)

    @cached_property
    def _original_scorers(self) -> Mapping[int, OriginalCallScorer]:
        """By level."""
        toolset_names = {level_of(dialogue): dialogue.toolset for dialogue in self.dialogues}
        return {
            level: OriginalCallScorer(self.toolsets[name], self.retrievers[name], level, self.files.descriptions)
            for level, name in toolset_names.items()
        }

    def _step_weights(self) -> dict[str, tuple[int, ...]]:
        """The original asks twice for a call that follows a call. The prompts are the same, so goldcall asks once."""
        if not self.retrievers:  # without the searches, the steps are not the original's
            return {}
        weights = {dialogue.id: tuple(map(len, original_ids(dialogue))) for dialogue in self.dialogues}
        return {id_: counts for id_, counts in weights.items() if set(counts) - {1}}

    def _original_notes(self) -> tuple[str, ...]:
        if not self.retrievers or self.groups == ["level-1"]:
            return ()
        name = next(iter(self.retrievers.values())).name
        if name.endswith(_ORIGINAL_RETRIEVER):
            return ()
        return (f"Under the original rules, search steps used {name}, not the original's retriever.",)


@dataclass(frozen=True, kw_only=True)
class ApiBankScorer(GoldScorer):
    dataset: ApiBankDataset

    def verdict(self, episode: Episode, turn: AssistantTurn, reply: Reply) -> Verdict:
        # The paper's prompts show a parameter under its alias. A free-running call has already run as it was written.
        if isinstance(turn, ToolCalls) and episode.mode == "teacher":
            turn = replace(turn, calls=tuple(resolve_aliases(call, self.dataset.aliases) for call in turn.calls))
        verdict = super().verdict(episode, turn, reply)
        if verdict.gold is not None and (fault := self.dataset.faults(episode).get(verdict.gold)):
            cause = f"The gold call is at fault: {fault.kind}" if verdict.status == "wrong" else ""
            return replace(verdict, reason=f"{verdict.reason} The gold call is at fault: {fault.cause}.", cause=cause)
        return verdict

    def counts(self, episode: Episode) -> Iterator[tuple[str, str, str]]:
        """The faulty gold calls that the episode met. Free-running, each of the dialogue's is in its scores."""
        yield from super().counts(episode)
        made = {index for attempt in episode.attempts for index in attempt.verdict.matched}
        asked = {attempt.verdict.gold for attempt in episode.attempts}
        for index, fault in self.dataset.faults(episode).items():
            if episode.mode == "free" or index in asked:
                yield "faulty gold calls", fault.kind, "right" if index in made else "wrong"

    def task_scores(self, episode: Episode, format: Format) -> Iterator[SampleScore]:
        yield from super().task_scores(episode, format)
        if format.syntax == "bracket" and episode.mode == "teacher" and self.dataset.retrievers:
            yield from self.dataset.original_scores(episode.dialogue, texts_by_id(episode, raw_text))


def raw_text(attempt: Attempt) -> str:
    """What the original rules read of a reply. What a server quoted of a call that it rejected is no reply."""
    return "" if is_overlong(attempt.reply) or attempt.reply.rejected else attempt.reply.text


def texts_by_id(episode: Episode, text_of: Callable[[Attempt], str]) -> dict[int, str]:
    """A teacher-forced episode's texts, by the original's step ids."""
    ids = original_ids(episode.dialogue)
    return {id_: text_of(attempt) for attempt in episode.attempts for id_ in ids[attempt.step]}


def dataset_of(suite: Suite) -> ApiBankDataset:
    assert isinstance(suite.dataset, ApiBankDataset)
    return suite.dataset


class PaperFormat(Format):
    """`--format paper`: the paper's ready-made prompts, sent word for word."""

    name = "paper"
    syntax = "bracket"
    call_prefix = "API-Request: "
    reply_prefix = "AI: "

    def __init__(self, find_prompt: Callable[[str, int], str]) -> None:
        """`find_prompt` takes a dialogue's id and the index of the next turn."""
        self._find_prompt = find_prompt

    def request(self, observation: Observation) -> Request:
        return Request([{"role": "user", "content": self._find_prompt(observation.dialogue, len(observation.history))}])

    def read(self, reply: Reply, observation: Observation) -> AssistantTurn:
        return flag_hallucinated_result(partial(read_reply, "bracket"), reply, observation)

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        if isinstance(turn, AssistantMessage):
            return Reply(turn.text)
        return Reply(self.call_prefix + "\n".join(write_call(call, quote_decimals=True) for call in turn.calls))


def read_dataset(settings: Settings) -> ApiBankDataset:
    """Read all three levels. Files that differ from the pinned ones are checked more closely, and noted."""
    download = data_folder("api-bank")
    if not settings.data and download.exists() and missing_files(read_manifest(MANIFEST), download):
        raise UserError("API-Bank is only partly downloaded. Run `goldcall data fetch api-bank`, or pass --data DIR.")
    files = ApiBankFiles(find_data("api-bank", "API-Bank", settings.data, "lv1-lv2-samples"))
    changed = ChangedFiles(MANIFEST, files.root, lambda path: path.startswith(_USED_FOLDERS))
    if not changed.paths:
        return _build_dataset(files)
    try:
        dataset = _build_dataset(files)
        _run_gold_calls(dataset)
    except (LookupError, TypeError, AttributeError, ValueError) as error:  # the data has an unexpected shape
        cause = f"the data is damaged ({type(error).__name__}: {error}); look at {changed}"
        raise FileError(files.root, f"{cause}, or run `goldcall data fetch api-bank`") from None
    return dataclasses.replace(dataset, note=changed.note, data_hash=changed.hash())


def _build_dataset(files: ApiBankFiles) -> ApiBankDataset:
    conversations, samples = [*files.dialogues(1), *files.dialogues(2)], files.dialogues(3)
    toolsets = {"assistant": assistant_toolset(files, conversations), "planner": planner_toolset(files, samples)}
    recorded = {dialogue.id: dialogue for dialogue in (*conversations, *samples)}
    for dialogue in recorded.values():
        apis = toolsets[dialogue.toolset].apis
        if name := next((call.name for call in dialogue.calls if call.name not in apis), None):
            raise FileError(files.root, f"{dialogue.id} calls {name}, which is no API.{did_you_mean(name, apis)}")
    aliases = find_aliases(recorded.values(), toolsets)
    return ApiBankDataset(
        name="api-bank",
        dialogues=[repair_gold_calls(dialogue, aliases) for dialogue in recorded.values()],
        toolsets=toolsets,
        files=files,
        recorded=recorded,
        aliases=aliases,
    )


def _run_gold_calls(dataset: ApiBankDataset) -> None:
    """Tables are read lazily, so a damaged one would otherwise fail in mid-run, after replies have been paid for."""
    for dialogue in dataset.dialogues:
        sandbox = Sandbox(dataset.toolset(dialogue))
        for call in dialogue.calls:
            sandbox.run(call)
