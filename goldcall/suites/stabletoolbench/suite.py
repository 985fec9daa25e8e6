"""The suite: what a query is offered, how its calls are answered, and what its episode scores."""

import dataclasses
from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from msgspec.structs import replace

from goldcall.agent import AuxiliaryModels, Format, Observation, all_attempts, calls_in, is_finished
from goldcall.apis import Api, ApiError, Sandbox, Toolset, WebApi, WebApiPool, hit_rate, web_api_to_tool
from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    AssistantTurn,
    Call,
    Dialogue,
    Episode,
    ParseError,
    Reply,
    SampleScore,
    ToolCalls,
    ToolResult,
    UserError,
    Verdict,
    did_you_mean,
    sanitize_text,
)
from goldcall.store import SuiteInfo

from ...scoring.calls import truncate
from ...scoring.scorer import GoldScorer
from ...settings import Settings
from ...suite import Dataset, Suite, new_suite
from . import data as stb
from .judge import Judge, Rival, judge_notes, settled
from .marks import AVERAGED, judged_counts, judged_marks, relevant_marks
from .options import ToolBenchOptions
from .solutions import ending, reported, solution
from .web import AskRole, Web, finish

_RETRIEVED = 5


@dataclass(frozen=True, kw_only=True)
class ToolBench(Dataset):
    queries: Mapping[str, stb.Query]
    pool: WebApiPool
    web: Web
    settings: Settings

    @property
    def groups(self) -> list[str]:
        """In the order of the published tables."""
        return list(dict.fromkeys(dialogue.group for dialogue in self.dialogues))

    def choose_tools(self) -> "ToolBench":
        if not self.settings.of(ToolBenchOptions).open_domain:
            return self
        return dataclasses.replace(self, dialogues=[replace(each, tools=self._found(each)) for each in self.dialogues])

    def prepare(self) -> None:
        _ = self.web.server
        if self.settings.of(ToolBenchOptions).reference:
            _ = self.rivals

    async def close(self) -> None:
        await self.web.close()

    def is_scored(self, dialogue: Dialogue) -> bool:
        return True

    def retrieval_query(self, dialogue: Dialogue) -> tuple[str, Collection[str]]:
        query = self.queries[dialogue.id]
        return query.text, [self.pool.name(api) for api in query.relevant]

    def toolset(self, dialogue: Dialogue) -> Toolset:
        """The whole pool can be looked up and searched, though only what is on offer can be called."""
        key = (dialogue.id, dialogue.tools)
        if key not in self._worlds:
            pooled, own = self.toolsets[dialogue.toolset], self._own(dialogue)
            tools = [stb.FINISH, *map(web_api_to_tool, own.values())]
            apis = ChainMap({tool.name: Api(tool, _answered_outside) for tool in tools}, pooled.apis)  # type: ignore[arg-type]
            self._worlds[key] = dataclasses.replace(pooled, apis=apis, live=partial(self._call, dialogue))
        return self._worlds[key]

    def adapt_observation(self, observation: Observation, dialogue: Dialogue) -> Observation:
        if dialogue.id not in self.queries:
            return observation
        own = self._own(dialogue) or self.pool.apis
        return replace(observation, guidance=self.web.guidance(own[name] for name in dialogue.tools if name in own))

    def notes(self) -> list[str]:
        settings = self.settings
        notes = [f"Calls that the cache lacked were simulated by {settings.simulator}."]
        if not settings.simulator:
            notes = ["With no --simulator, a call that the cache lacked got an error."] * (
                not settings.of(ToolBenchOptions).real_server
            )
        if settings.of(ToolBenchOptions).down:
            notes.append(
                f"A share of {settings.of(ToolBenchOptions).down:g} of the APIs was down (seed {settings.seed})."
            )
        if settings.strategy != "dfs" and (settings.tries or 1) > 1 and not settings.temperature:
            notes.append("At temperature 0 a fresh attempt will mostly repeat the last. Raise --temperature.")
        if settings.of(ToolBenchOptions).open_domain:
            notes.append(f"Open domain: each query was offered the top {_RETRIEVED} of {len(self.pool.apis):,} APIs.")
        if settings.judge:
            return [*notes, *judge_notes(settings)]
        return [
            *notes,
            "No judge, so no SoPR. The same command with --judge MODEL judges this run without asking the agent.",
        ]

    def solution(self, episode: Episode) -> stb.Solution:
        """A finished episode as a judge or an export sees it."""
        dialogue, apis = episode.dialogue, self.toolset(episode.dialogue).apis
        tools = [apis[name].tool for name in dialogue.tools]
        return solution(episode, self.queries[dialogue.id].text, tools, self.settings.seed)

    @cached_property
    def _worlds(self) -> dict[tuple[str, tuple[str, ...]], Toolset]:
        return {}

    def _found(self, dialogue: Dialogue) -> tuple[str, ...]:
        hits = self.retrievers[dialogue.toolset].rank(self.queries[dialogue.id].text, _RETRIEVED)
        return (*(hit.name for hit in hits), stb.FINISH.name)

    def _own(self, dialogue: Dialogue) -> dict[str, WebApi]:
        """The query's own APIs, whose names may belong to others in the pool."""
        query = self.queries.get(dialogue.id)
        return stb.by_function(query.apis) if query and not self.settings.of(ToolBenchOptions).open_domain else {}

    def _relevant(self, dialogue: Dialogue) -> set[str]:
        apis = self.queries[dialogue.id].relevant if dialogue.id in self.queries else ()
        return {self.pool.name(api) if self.settings.of(ToolBenchOptions).open_domain else api.function for api in apis}

    def _selected(self, dialogue: Dialogue, called: str) -> str | None:
        if SEARCH in dialogue.tools and called in self.pool.apis:  # a chat may call whatever it finds
            return called
        return stb.select(called, dialogue.tools)

    async def _call(self, dialogue: Dialogue, call: Call, ask: AskRole) -> ToolResult:
        name = self._selected(dialogue, call.name)
        if name is None:
            error = f"No API called {truncate(call.name)} is on offer.{did_you_mean(call.name, dialogue.tools)}"
            return ToolResult(error=sanitize_text(error))
        if name == stb.FINISH.name:
            return finish(call)
        if name == SEARCH:
            return Sandbox(self.toolsets[dialogue.toolset]).run(call)
        return await self.web.call(self._own(dialogue).get(name) or self.pool.apis[name], call, ask)

    @cached_property
    def rivals(self) -> dict[str, Rival]:
        """By query, the reference run's first repeat."""
        from ...runs.header import read_run_header
        from ...runs.stored import StoredRun

        name = str(self.settings.of(ToolBenchOptions).reference)
        _, made = read_run_header(name)
        if made.suite != self.name:
            raise UserError(f"The reference {name} is a run of {made.suite}, not of {self.name}.")
        if made.judge != self.settings.judge:
            raise UserError(
                f"The reference {name} must have the same judge. Run its command again with --judge "
                f"{self.settings.judge}; that asks its agent nothing."
            )
        run = StoredRun.open_batch(name, self.settings.data)
        suite = run.require_suite().dataset
        assert isinstance(suite, ToolBench)
        rivals = {
            episode.dialogue.id: Rival(suite.solution(episode), settled(episode.labels))
            for episode in run.episodes()
            if episode.repeat == 0 and episode.labels and episode.dialogue.id in self.by_id
        }
        # The original gives the candidate such a query for free.
        if lacking := [id_ for id_ in self.by_id if id_ not in rivals]:
            raise UserError(
                f"The reference {name} has no judged answer to {len(lacking)} of these queries, such as {lacking[0]}. "
                "Complete it, or select the same queries."
            )
        return rivals

    def build_suite(self, settings: Settings) -> Suite:
        judged = ("sopr", "sowr", "fac") if settings.of(ToolBenchOptions).reference else ("sopr", "fac")
        info = SuiteInfo(
            metric="sopr" if settings.judge else "finished",
            leading=(*(judged if settings.judge else ()), "finished", "relevant_apis", "cache_hit_rate"),
            averaged=AVERAGED,
            finish=stb.FINISH.name,
            notes=tuple(self.notes()),
        )
        scorer = ToolBenchScorer(self.toolset, dataset=self)
        return new_suite(self, info=info, scorer=scorer, adapt_observation=self.adapt_observation, prepare=self.prepare)


@dataclass(frozen=True, kw_only=True)
class ToolBenchScorer(GoldScorer):
    """There is no gold: a step can be wrong only in its form, and a judge grades the answer."""

    dataset: ToolBench

    def verdict(self, episode: Episode, turn: AssistantTurn, reply: Reply) -> Verdict:
        """With no gold, a step can be wrong only in its form."""
        if isinstance(turn, ParseError):
            return Verdict("wrong", turn.reason, turn.cause)
        if isinstance(turn, AssistantMessage):
            return Verdict("unscored", "The final answer.")
        pairs = zip(turn.calls, turn.results, strict=True)
        verdicts = [self._judge_call(episode.dialogue, call, result) for call, result in pairs]
        return next((each for each in verdicts if each.status == "wrong"), verdicts[-1])

    def task_scores(self, episode: Episode, format: Format) -> Iterator[SampleScore]:
        if not is_finished(episode) or (self.needs_review(episode) and episode.labels is None):
            return
        yield SampleScore("finished", ending(episode) == "answered")
        made = calls_in(attempt.turn for attempt in reported(episode, self.dataset.settings.seed).attempts)
        called = {self.dataset._selected(episode.dialogue, call.name) for call in made}
        yield from relevant_marks(self.dataset._relevant(episode.dialogue), called)
        yield from (SampleScore("cache_hit_rate", origin == "cache") for origin in _origins(episode))
        if episode.labels:
            yield from judged_marks(episode.labels)

    def describe_scores(self, episode: Episode, format: Format) -> list[str]:
        values: dict[str, list[float]] = {}
        for score in self.task_scores(episode, format):
            values.setdefault(score.metric, []).append(score.value)
        if not values:
            return []
        settings = self.dataset.settings
        if settings.judge:
            sopr, fac = (f"{values[name][0]:.0%}" if name in values else "unreadable" for name in ("sopr", "fac"))
            lines = [f"SoPR {sopr} · FAC {fac}"]
            if "sowr" in values:
                outcome = "Won" if values["sowr"][0] else "Tied" if values["sowr_tie"][0] else "Lost"
                lines.append(f"{outcome} against {settings.of(ToolBenchOptions).reference}")
            lines.append(f"Judge {settings.judge} (/judge)")
        else:
            lines = ["Answered; no judge" if values["finished"][0] else "No answer"]
        if "relevant_apis" in values:
            lines.append(f"Relevant APIs called {values['relevant_apis'][0]:.0%}")
        if hits := values.get("cache_hit_rate"):
            lines.append(f"Cache hits {sum(hits):.0f}/{len(hits)}")
        return lines

    def counts(self, episode: Episode) -> Iterator[tuple[str, str, str]]:
        yield "endings", "queries", ending(episode)
        yield from (("origins", "results", origin) for origin in _origins(episode))
        if episode.labels:
            yield from judged_counts(episode.labels)

    def _judge_call(self, dialogue: Dialogue, call: Call, result: ToolResult) -> Verdict:
        name = self.dataset._selected(dialogue, call.name)
        if name is None:
            return Verdict("wrong", f"{truncate(call.name)} is not on offer.", "invented_api")
        if name == stb.FINISH.name and result.error:
            return Verdict("wrong", result.error, "api_error")
        if name == stb.FINISH.name:
            return Verdict("unscored", "The model gave up." if result.ends == "give_up" else "The final answer.")
        if dialogue.id not in self.dataset.queries:
            return Verdict("unscored", "A chat has no relevant APIs.")
        among = "one" if name in self.dataset._relevant(dialogue) else "none"
        return Verdict("unscored", f"It is {among} of the query's relevant APIs.")

    def needs_review(self, episode: Episode) -> bool:
        return bool(self.dataset.settings.judge) and episode.dialogue.id in self.dataset.queries

    async def review(self, episode: Episode, models: AuxiliaryModels) -> dict[str, Any]:
        dataset = self.dataset
        rival = dataset.rivals[episode.dialogue.id] if dataset.settings.of(ToolBenchOptions).reference else None
        return await Judge(models, dataset.solution(episode), dataset.settings).findings(rival)


def _origins(episode: Episode) -> Iterator[str]:
    """Of every look-up, on dropped branches too."""
    acts = (attempt.turn for attempt in all_attempts(episode) if isinstance(attempt.turn, ToolCalls))
    return (result.origin for act in acts for result in act.results if hit_rate({result.origin: 1}) is not None)


def _answered_outside(*_: Any, **__: Any) -> None:
    raise ApiError("Only the virtual server answers this API.")
