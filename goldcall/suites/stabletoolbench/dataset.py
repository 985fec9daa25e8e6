"""StableToolBench's dataset: each query's functions, their calls to the virtual API server, and exporting a run."""

import dataclasses
import json
import os
from collections import ChainMap, defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from goldcall.agent import Observation, is_finished
from goldcall.apis import (
    Api,
    ApiDocumentation,
    ApiError,
    CompleteByRole,
    RealServer,
    Sandbox,
    Toolset,
    VirtualServer,
    WebApi,
    WebApiPool,
    safe_name,
    standardize_name,
    web_api_to_tool,
)
from goldcall.dialogues import (
    SEARCH,
    Call,
    Dialogue,
    Episode,
    FileError,
    Reply,
    Request,
    ToolResult,
    UserError,
    UserTurn,
    did_you_mean,
    sanitize_text,
)
from goldcall.store import SuiteInfo, home

from ...predictions import ExportedFiles, RunReader, read_repeat, repeat_warnings
from ...scoring.calls import truncate
from ...settings import Settings
from ...suite import Dataset, Suite, new_suite
from . import NAME, ToolBenchOptions
from .judge import JUDGED_METRICS, Reference, judge_notes, majority_label
from .queries import FINISH, Query, apis_by_function, read_queries_if_any, resolve_function, unique_apis
from .scorer import ToolBenchScorer
from .solutions import Solution, episode_solution, to_converted

_TOOLSET = "pool"
_OPEN_DOMAIN_TOP_K = 5
_MAX_SERVICE_DESCRIPTION_LENGTH = 512
_MAX_OBSERVATION_LENGTH = 1024
_GUIDANCE = """\
In the real conversation nobody can answer a question, so work from the request and the results alone. If a call \
fails, change its arguments or try another API. End by calling Finish: with give_answer and an answer to every part \
of the request, or with give_up_and_restart if there is no way on. The user reads nothing but that answer."""

# All episodes share one server, so that a call is simulated only once. The simulator's request goes through the models
# of the episode that caused it, so that it is logged with that episode.
_current_complete: ContextVar[CompleteByRole] = ContextVar("complete")


class ServerConnection:
    """The server is made on first use, so a stored run opens without its folders."""

    def __init__(self, settings: Settings, pool: WebApiPool) -> None:
        self._settings, self._pool = settings, pool

    @cached_property
    def server(self) -> VirtualServer:
        settings, options = self._settings, self._settings.of(ToolBenchOptions)
        cache_dir = Path(settings.cache_dir) if settings.cache_dir else home() / "cache" / "tool_response_cache"
        if settings.cache_dir and not cache_dir.exists() and not (settings.simulator or options.real_server):
            raise FileError(cache_dir, "there is no such cache, and no --simulator to fill one")
        key = os.environ.get("TOOLBENCH_KEY", "").strip()
        return VirtualServer(
            cache_dir,
            Path(options.tools_dir) if options.tools_dir else None,
            apis=self._pool.apis.values(),
            simulator=_simulate if settings.simulator else None,
            real=RealServer(options.real_server, key) if options.real_server else None,
            down=options.down,
            seed=settings.seed,
        )

    async def call(self, api: WebApi, call: Call, complete: CompleteByRole) -> ToolResult:
        # These are the names that the original's agent sends, so that its cache is hit in the same files.
        tool, name = standardize_name(api.tool), safe_name(api.name)
        token = _current_complete.set(complete)
        try:
            response = await self.server.call(api.category, tool, name, call.arguments)
        finally:
            _current_complete.reset(token)
        shown = format_observation(response.body)
        if shown == json.dumps(response.body):
            return replace(response.result, shown=shown)
        # A response can run to megabytes. The cache has all of it, and the journal only what the model read.
        return ToolResult(output=shown, error=response.result.error, origin=response.origin, shown=shown)

    async def close(self) -> None:
        if "server" in vars(self):
            await self.server.close()


def _simulate(request: Request) -> Awaitable[Reply]:
    return _current_complete.get()("simulator", request)


def format_observation(body: Any) -> str:
    """A server's response as the model reads it."""
    text = json.dumps(body)
    return text if len(text) <= _MAX_OBSERVATION_LENGTH else f"{text[:_MAX_OBSERVATION_LENGTH]}..."


@dataclass(frozen=True, kw_only=True)
class ToolBenchDataset(Dataset):
    """Each query is a dialogue with the same id. Any other dialogue is a chat in the debugger."""

    settings: Settings
    queries: Mapping[str, Query]
    pool: WebApiPool
    """The APIs of all the queries."""
    connection: ServerConnection
    describe_service: Callable[[str, str], str]
    """What `--tools-dir` says about a service, given its category and name."""

    @property
    def options(self) -> ToolBenchOptions:
        return self.settings.of(ToolBenchOptions)

    @property
    def groups(self) -> list[str]:
        """In the order of the published tables."""
        return list(dict.fromkeys(dialogue.group for dialogue in self.dialogues))

    def is_scored(self, dialogue: Dialogue) -> bool:
        return True

    def choose_tools(self) -> "ToolBenchDataset":
        if not self.options.open_domain:
            return self
        dialogues = []
        for dialogue in self.dialogues:
            hits = self.retrievers[dialogue.toolset].rank(self.queries[dialogue.id].text, _OPEN_DOMAIN_TOP_K)
            dialogues.append(replace(dialogue, tools=(*(hit.name for hit in hits), FINISH.name)))
        return dataclasses.replace(self, dialogues=dialogues)

    def retrieval_query(self, dialogue: Dialogue) -> tuple[str, Collection[str]]:
        query = self.queries[dialogue.id]
        return query.text, [self.pool.name(api) for api in query.relevant]

    def toolset(self, dialogue: Dialogue) -> Toolset:
        """The whole pool can be looked up and searched, though only the dialogue's tools can be called."""
        key = (dialogue.id, dialogue.tools)
        if key not in self._toolset_cache:
            pool = self.toolsets[dialogue.toolset]
            tools = [FINISH, *map(web_api_to_tool, self._query_apis(dialogue).values())]
            apis = ChainMap({tool.name: Api(tool, _refuse_sandbox_call) for tool in tools}, pool.apis)  # type: ignore[arg-type]
            self._toolset_cache[key] = dataclasses.replace(pool, apis=apis, external_call=partial(self._call, dialogue))
        return self._toolset_cache[key]

    def build_suite(self, settings: Settings) -> Suite:
        judged = JUDGED_METRICS if settings.of(ToolBenchOptions).reference else ("sopr", "fac")
        info = SuiteInfo(
            metric="sopr" if settings.judge else "finished",
            leading=(*(judged if settings.judge else ()), "finished", "relevant_apis", "cache_hit_rate"),
            averaged=JUDGED_METRICS,
            finish=FINISH.name,
            notes=tuple(self._notes()),
        )
        scorer = ToolBenchScorer(self.toolset, dataset=self)
        return new_suite(self, info=info, scorer=scorer, adapt_observation=self._add_guidance, prepare=self._prepare)

    async def close(self) -> None:
        await self.connection.close()

    def resolve_call(self, dialogue: Dialogue, call: Call) -> str | None:
        """The name of the available function that a call reaches, if any."""
        if SEARCH in dialogue.tools and call.name in self.pool.apis:  # a chat may call whatever it finds
            return call.name
        return resolve_function(call.name, dialogue.tools)

    def relevant_functions(self, dialogue: Dialogue) -> set[str]:
        apis = self.queries[dialogue.id].relevant if dialogue.id in self.queries else ()
        return {self.pool.name(api) if self.options.open_domain else api.function for api in apis}

    def solution(self, episode: Episode) -> Solution:
        """A finished episode as a judge or an export sees it."""
        dialogue, apis = episode.dialogue, self.toolset(episode.dialogue).apis
        tools = [apis[name].tool for name in dialogue.tools]
        return episode_solution(episode, self.queries[dialogue.id].text, tools, self.settings.seed)

    @cached_property
    def references(self) -> dict[str, Reference]:
        """By query, the judged solutions in the first repeat of the `--reference` run."""
        # goldcall.runs imports the suites, so this is imported late. No other suite needs to open a stored run.
        from ...runs import header, stored

        name, judge = str(self.options.reference), self.settings.judge
        _, settings = header.read_run_header(name)
        if settings.suite != self.name:
            raise UserError(f"The reference {name} is a run of {settings.suite}, not of {self.name}.")
        if settings.judge != judge:
            raise UserError(
                f"The reference {name} must have the same judge. Run its command again with --judge {judge}; "
                "that asks its agent nothing."
            )
        run = stored.StoredRun.open_batch(name, self.settings.data)
        dataset = _dataset_of(run)
        references = {
            episode.dialogue.id: Reference(dataset.solution(episode), majority_label(episode.labels["labels"]))
            for episode in run.episodes()
            if episode.repeat == 0 and episode.labels and episode.dialogue.id in self.by_id
        }
        # The original counts such a query as a win for the candidate.
        if missing := [id_ for id_ in self.by_id if id_ not in references]:
            raise UserError(
                f"The reference {name} has no judged answer to {len(missing)} of these queries, such as {missing[0]}. "
                "Complete it, or select the same queries."
            )
        return references

    @cached_property
    def _toolset_cache(self) -> dict[tuple[str, tuple[str, ...]], Toolset]:
        return {}

    def _prepare(self) -> None:
        _ = self.connection.server
        if self.options.reference:
            _ = self.references

    def _query_apis(self, dialogue: Dialogue) -> dict[str, WebApi]:
        """The APIs that the query lists, by names that may belong to other APIs in the pool. Empty in open domain."""
        query = self.queries.get(dialogue.id)
        return apis_by_function(query.apis) if query and not self.options.open_domain else {}

    def _add_guidance(self, observation: Observation, dialogue: Dialogue) -> Observation:
        """Tell the model how a task ends, and what the services behind its functions are."""
        if dialogue.id not in self.queries:
            return observation
        known = self._query_apis(dialogue) or self.pool.apis
        descriptions = {
            api.tool: self.describe_service(api.category, api.tool).strip()[:_MAX_SERVICE_DESCRIPTION_LENGTH]
            for api in (known[name] for name in dialogue.tools if name in known)
        }
        lines = [_GUIDANCE, *(f"About {service}: {text}" for service, text in descriptions.items() if text)]
        return replace(observation, guidance="\n".join(lines), can_ask=False)

    async def _call(self, dialogue: Dialogue, call: Call, complete: CompleteByRole) -> ToolResult:
        name = self.resolve_call(dialogue, call)
        if name is None:
            error = f"No API called {truncate(call.name)} is on offer.{did_you_mean(call.name, dialogue.tools)}"
            return ToolResult(error=sanitize_text(error))
        if name == FINISH.name:
            return _run_finish(call)
        if name == SEARCH:
            return Sandbox(self.toolsets[dialogue.toolset]).run(call)
        return await self.connection.call(self._query_apis(dialogue).get(name) or self.pool.apis[name], call, complete)

    def _notes(self) -> Iterator[str]:
        settings, options = self.settings, self.options
        if settings.simulator:
            yield f"Calls that the cache lacked were simulated by {settings.simulator}."
        elif not options.real_server:
            yield "With no --simulator, a call that the cache lacked got an error."
        if options.down:
            yield f"A share of {options.down:g} of the APIs was down (seed {settings.seed})."
        if settings.strategy != "dfs" and (settings.tries or 1) > 1 and settings.sampling["temperature"] == 0:
            yield "At temperature 0 a fresh attempt will mostly repeat the last. Raise --temperature."
        if options.open_domain:
            yield f"Open domain: each query was offered the top {_OPEN_DOMAIN_TOP_K} of {len(self.pool.apis):,} APIs."
        if settings.judge:
            yield from judge_notes(settings)
        else:
            yield "No judge, so no SoPR. The same command with --judge MODEL judges this run without asking the agent."
            yield "finished counts any answer, even a refusal. Without a judge, gate on --metric relevant_apis."


def _run_finish(call: Call) -> ToolResult:
    return_type = call.arguments.get("return_type")
    if return_type == "give_up_and_restart":
        return ToolResult("This attempt is dropped.", ends="give_up")
    if return_type != "give_answer":
        return ToolResult(error="return_type must be give_answer or give_up_and_restart.")
    if call.arguments.get("final_answer") is None:
        return ToolResult(error="give_answer needs a final_answer.")
    return ToolResult("The answer is given.", ends="answer")


def _refuse_sandbox_call(*_: Any, **__: Any) -> None:
    raise ApiError("Only the virtual server answers this API.")


def read_dataset(settings: Settings) -> ToolBenchDataset:
    options = settings.of(ToolBenchOptions)
    for flag, value in (("--rounds", options.rounds), ("--reference", options.reference)):
        if value and not settings.judge:
            raise UserError(f"{flag} needs a --judge.")
    if options.open_domain and settings.search == "off":
        raise UserError("--open-domain gives the model what search finds, so it cannot go with --search off.")
    if not (queries := read_queries_if_any(settings.data)):
        missing = f"StableToolBench is not downloaded. Run `goldcall data fetch {NAME}`, or pass --data DIR."
        raise UserError(f"{settings.data} holds no query." if settings.data else missing)
    pool = WebApiPool(unique_apis(queries))
    documentation = ApiDocumentation(Path(options.tools_dir) if options.tools_dir else None)
    return ToolBenchDataset(
        name=NAME,
        dialogues=[_build_dialogue(query) for query in queries],
        toolsets={_TOOLSET: pool.toolset},
        settings=settings,
        queries={query.id: query for query in queries},
        pool=pool,
        connection=ServerConnection(settings, pool),
        describe_service=cache(documentation.service_description),
    )


def _build_dialogue(query: Query) -> Dialogue:
    tools = (*apis_by_function(query.apis), FINISH.name)
    return Dialogue(id=query.id, turns=(UserTurn(query.text),), tools=tools, toolset=_TOOLSET, group=query.group)


def export_converted_answers(run: RunReader, repeat: int | None) -> ExportedFiles:
    """Export a run for the original's judges, as one file for each group. `repeat` counts from 1."""
    dataset = _dataset_of(run)
    finished = list(filter(is_finished, read_repeat(run, repeat)))
    if not finished:
        raise UserError(f"Repeat {repeat or 1} of {run.name} has no finished query.")
    by_group = defaultdict(list)
    for episode in finished:
        by_group[episode.dialogue.group].append(dataset.solution(episode))
    warnings = []
    if missing := len(run.dataset.dialogues) - len(finished):
        warnings.append(
            f"The run is incomplete: {missing} queries are missing, which the original's SoPR silently drops."
        )
    warnings += repeat_warnings(run, repeat)
    files = {f"{group}.json": [json.dumps(to_converted(answers)) + "\n"] for group, answers in by_group.items()}
    return ExportedFiles(files=files, warnings=warnings, joinable=False)


def _dataset_of(run: RunReader) -> ToolBenchDataset:
    dataset = run.require_suite().dataset
    assert isinstance(dataset, ToolBenchDataset)
    return dataset
