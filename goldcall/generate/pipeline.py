"""The generation pipeline: propose domains, design their tools, then plan, write and test dialogues.

Each of the three stages (`domains`, `apis`, `dialogue`) runs numbered jobs concurrently. Every reply and outcome goes
to the journal as it arrives, so a generation resumes without paying for anything twice.
"""

import asyncio
import math
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from itertools import chain, count
from pathlib import Path
from random import Random
from typing import Any

from msgspec.structs import replace

from goldcall.agent import Emit, ModelError, Stopped, Working, redact_secrets
from goldcall.apis import LiveCaller, WriteAheadLog, tokenize_text
from goldcall.dialogues import SEARCH, Dialogue, FileError, Tool, UserError, UserTurn

from ..settings import RunOptions
from ..suites import benchmarks
from .agents import (
    AgentPrompts,
    DesignerResponse,
    GeneratorAgents,
    Plan,
    ProposerResponse,
    QualityVerdict,
    WriterResponse,
    describe_with_enums,
    designer_schema,
    make_agents_client,
    planner_schema,
    proposer_schema,
    render_transcript,
    verdict_schema,
    writer_schema,
)
from .checks import DialogueDraft, build_tool, check_dialogue, check_plan
from .config import AGENTS, DROP_REASONS, Dropped, GenerationConfig
from .duplicates import EvaluationIndex, NearDuplicateIndex, normalize_name
from .output import GenerationJournal, GenerationReport, JobOutcome, OutputFolder, build_report
from .sources import (
    SEARCH_ERRORS,
    TOOL_CHOICE_ERRORS,
    Domain,
    ToolPool,
    ToolSource,
    Topic,
    TopicChooser,
    open_tool_source,
)

JobRunner = Callable[[str, int], Awaitable[JobOutcome]]
"""Runs one job, given its id and its number."""

_DOMAINS_PER_REQUEST = 20
_DESIGN_ATTEMPTS = 3
_STAGE_PRODUCTS = {"domains": "domain", "apis": "API", "dialogue": "dialogue"}


class Generation:
    """One invocation of the pipeline. A new Generation on the same folder resumes the last one."""

    def __init__(self, config: GenerationConfig, out: Path, run_options: RunOptions | None = None) -> None:
        self.config = config
        self.journal = GenerationJournal()
        self.stage = ""
        self.changes: list[str] = []
        """How the config differs from the one that this folder was last run with."""
        self.errors: list[str] = []
        """The errors of the requests that failed in this invocation."""
        self.gave_up = False
        """Whether it stopped because the models produced nothing usable."""
        self._folder = OutputFolder(out)
        self._prompts = AgentPrompts(config.prompts)
        self._client = make_agents_client(config, run_options or RunOptions())
        self._agents = GeneratorAgents(config, self._prompts, self._client, self.journal)
        self._on_progress: Callable[[], None] = lambda: None
        self._live_log: WriteAheadLog | None = None

    @property
    def stop_reason(self) -> str | None:
        return self._client.stop_reason

    @property
    def not_rolled_back(self) -> list[str]:
        """Descriptions of the live calls whose effects may remain."""
        return self._live_log.remaining if self._live_log else []

    @property
    def progress(self) -> tuple[int, int]:
        """How much of the current stage is done, and its total."""
        if self.stage == "domains":
            return len(self.journal.domains), self.config.domains_wanted
        if self.stage == "apis":
            return len(self.journal.tools), len(self.journal.domains)
        return len(self.journal.kept), self.config.dialogues

    def stop(self, grace: float | None = None) -> None:
        """Send no more requests. `run` returns when the replies in flight are stored, or after `grace` seconds."""
        self._client.stop(grace)

    async def run(self, on_progress: Callable[[], None] = lambda: None, emit: Emit | None = None) -> GenerationReport:
        """`on_progress` is called after each job, and `emit` is told what is being loaded."""
        self._on_progress = on_progress
        async with AsyncExitStack() as stack:
            source = await open_tool_source(self.config, stack)
            if emit:
                emit(Working("Reading the evaluation suites"))
            evaluation = await asyncio.to_thread(_index_evaluation_suites, self.config, source)
            file, self.changes = self._folder.open_journal(self.config, self._prompts.sources, source)
            self.journal.open(stack.enter_context(file))
            if toolset := source.live_toolset:
                effects, store = self.journal.effects, self.journal.record_effect
                self._live_log = WriteAheadLog(toolset, effects, store=store, redact=redact_secrets)
                await self._live_log.roll_back()  # the calls that a killed generation left behind
            try:
                if self._dialogues_needed() > 0:
                    stack.push_async_callback(self._client.close)
                    agents = AGENTS if self._needs_design(source) else AGENTS[2:]
                    await self._client.limit_cost(self.journal.cost_at, agents)
                    await self._client.load(agents, emit)
                    await self._run_stages(source, evaluation)
            except UserError as error:
                if not self.journal.new_replies:
                    raise
                self._client.stop(reason=str(error))  # the command was valid; a quota may have run out since
            report = build_report(self.config, self._folder.path, self.journal, source, evaluation)
            report.not_rolled_back = self.not_rolled_back
            self._folder.write(self.journal, source, report)
            return report

    def _dialogues_needed(self) -> int:
        return self.config.dialogues - len(self.journal.kept)

    def _needs_design(self, source: ToolSource) -> bool:
        """No tool is added once a dialogue is started, because it could displace the result of a stored search."""
        return source.is_designed and not self.journal.has_started("dialogue")

    async def _run_stages(self, source: ToolSource, evaluation: EvaluationIndex) -> None:
        if self._needs_design(source):
            design_jobs = _DesignJobs(self.config, self._agents, self.journal, evaluation)
            await self._propose_domains(design_jobs)
            await self._design_tools(design_jobs)
        if self._client.may_send():
            choose_topic = source.topic_chooser(self.journal.domains, self.journal.tools)
            jobs = _DialogueJobs(self.config, self._agents, self.journal, evaluation, choose_topic, self._live_log)
            if failure := await self._run_stage("dialogue", count(1), jobs.write_dialogue, self._dialogues_needed):
                self._give_up(failure)

    async def _propose_domains(self, jobs: "_DesignJobs") -> None:
        """The generation goes on with fewer domains than were wanted, but not with none."""

        def requests_needed() -> int:
            return math.ceil((self.config.domains_wanted - len(self.journal.domains)) / _DOMAINS_PER_REQUEST)

        if not self.journal.has_started("apis"):
            failure = await self._run_stage("domains", count(1), jobs.propose_domains, requests_needed)
            if failure and not self.journal.domains:
                self._give_up(failure)

    async def _design_tools(self, jobs: "_DesignJobs") -> None:
        """Make a few passes over the domains that have no tools. The generation stops only if none gets any."""
        journal, domain_count, failure = self.journal, len(self.journal.domains), ""
        for attempt in count():
            if failure or not self._client.may_send() or (attempt >= _DESIGN_ATTEMPTS and journal.tools):
                break
            numbers = [
                number
                for number, domain in enumerate(journal.domains, attempt * domain_count + 1)
                if domain.name not in journal.tools and f"apis-{number}" not in journal.outcomes
            ]
            if numbers:
                failure = await self._run_stage("apis", numbers, jobs.design_tools, lambda: domain_count)
                if attempt >= _DESIGN_ATTEMPTS - 1 and not journal.tools:
                    failure = failure or _describe_failures("apis", journal.stage_outcomes("apis"))
        if failure and not journal.tools:
            self._give_up(failure)

    async def _run_stage(self, stage: str, numbers: Iterable[int], run: JobRunner, needed: Callable[[], int]) -> str:
        """Run a stage's jobs, at most `needed()` at a time. Return why it gave up, or "" if it did not."""
        self.stage = stage
        pending = self._pending_jobs(stage, numbers)
        patience = self.config.patience if stage == "dialogue" else (self.config.patience + 1) // 2
        streak = _FailureStreak(patience, self.journal.stage_outcomes(stage))
        running, job_ended = 0, asyncio.Event()

        async def worker(_: int) -> None:
            nonlocal running
            while self._client.may_send():
                # Jobs that fail end sooner than those that succeed, so wait for the running ones before giving up.
                if running and (streak.too_long or running >= needed()):
                    job_ended.clear()
                    await job_ended.wait()
                    continue
                if streak.too_long or needed() <= 0 or not (number := next(pending, None)):
                    return
                job = f"{stage}-{number}"
                running += 1
                try:
                    outcome = await self._run_job(job, number, run)
                except Stopped:
                    return
                finally:
                    running -= 1
                    job_ended.set()
                if job not in self.journal.outcomes and self.journal.failed_requests[job] > 1:
                    continue  # a resume first retries every job that a provider ever refused, which is no real streak
                streak.add(outcome)
                self._on_progress()
                await asyncio.sleep(0)

        self._on_progress()
        await self._client.run_jobs(range(min(self._client.options.concurrency, needed())), worker)
        return _describe_failures(stage, streak.outcomes) if streak.too_long else ""

    def _pending_jobs(self, stage: str, numbers: Iterable[int]) -> Iterator[int]:
        """Return the numbers of the jobs to run, starting with those that are partly paid for."""
        unfinished = [] if stage == "apis" else self.journal.unfinished_jobs(stage)
        first = [int(job.rpartition("-")[2]) for job in unfinished]
        rest = (
            number for number in numbers if number not in first and f"{stage}-{number}" not in self.journal.outcomes
        )
        return chain(first, rest)

    async def _run_job(self, job: str, number: int, run: JobRunner) -> JobOutcome:
        try:
            outcome = await run(job, number)
        except Dropped as drop:
            outcome = JobOutcome.from_drop(drop)
        except Stopped:
            raise
        except ModelError as error:  # no outcome is recorded, so that a resume tries the job again
            self.errors.append(str(error))
            self.journal.record_error(job, error)
            return JobOutcome(drops=[("no answer", str(error))])
        self.journal.record_outcome(job, outcome)
        return outcome

    def _give_up(self, reason: str) -> None:
        self.gave_up = self.stop_reason is None
        self._client.stop(reason=reason)


def _index_evaluation_suites(config: GenerationConfig, source: ToolSource) -> EvaluationIndex:
    index = EvaluationIndex(config.avoid, config.data)
    public = [name for name, benchmark in benchmarks().items() if benchmark.public]
    if source.targeted_dataset:
        index.add(source.targeted_dataset)
    elif config.data and not (Path(config.data).expanduser().exists() and set(index.suites) & set(public)):
        # A mistyped path would otherwise leave its benchmark unchecked.
        raise FileError(Path(config.data), f"--data must hold the files of one of {', '.join(public)}")
    return index


class _FailureStreak:
    """The latest outcomes in a row that produced nothing usable."""

    def __init__(self, patience: int, earlier: Sequence[JobOutcome]) -> None:
        self.outcomes: list[JobOutcome] = []
        self._patience = patience
        self._attempts = len(earlier)
        self._successes = sum(outcome.usable for outcome in earlier)

    def add(self, outcome: JobOutcome) -> None:
        self._attempts += 1
        if outcome.usable:
            self._successes += 1
            self.outcomes.clear()
        else:
            self.outcomes.append(outcome)

    @property
    def too_long(self) -> bool:
        """A model with a low yield gets ten times its usual attempts per success, so that chance does not stop it."""
        length = len(self.outcomes)
        allowance = 10 * (self._attempts - length) / self._successes if self._successes else 0
        return length >= max(self._patience, allowance)


def _describe_failures(stage: str, outcomes: Sequence[JobOutcome]) -> str:
    drops = [drop for outcome in outcomes for drop in outcome.drops]
    reasons = Counter(reason for reason, _ in drops).most_common()
    counts = "; ".join(f"{times} {reason} ({DROP_REASONS.get(reason, 'see below')})" for reason, times in reasons)
    last = f" The last: {drops[-1][1]}" if drops else ""
    return f"{len(outcomes)} tries in a row gave no usable {_STAGE_PRODUCTS[stage]}: {counts}.{last}"


# The proposer and the designer

_MAX_LISTED_DOMAINS = 40
_FIELDS = """
    farming, the arts, banking and insurance, building trades, cars and repairs, charity, childcare, city services,
    clothing, computing, crafts and hobbies, education, elder care, energy and water, events, factories, food and
    drink, freight, games, gardens, government, health care, hiring and work, home life, law, libraries and museums,
    marketing, music, news and publishing, the outdoors, personal care, pets and animals, property, public transport,
    religion and community, safety, science, shops, sport, telephones and post, travel, waste and recycling
"""


class _DesignJobs:
    def __init__(
        self, config: GenerationConfig, agents: GeneratorAgents, journal: GenerationJournal, evaluation: EvaluationIndex
    ) -> None:
        self._wanted = config.domains_wanted
        self._agents = agents
        self._journal = journal
        self._evaluation = evaluation
        self._fields = [" ".join(field.split()) for field in _FIELDS.split(",")]
        Random(config.seed).shuffle(self._fields)
        self._domain_keys = {_domain_key(domain.name) for domain in journal.domains}
        self._tool_names = {normalize_name(tool.name) for tools in journal.tools.values() for tool in tools}

    async def propose_domains(self, job: str, number: int) -> JobOutcome:
        """The jobs rotate through the fields. Each asks for at most a quarter of the domains, for variety."""
        known, period = self._journal.domains, len(self._fields)
        size = max(1, min(_DOMAINS_PER_REQUEST, self._wanted - len(known), math.ceil(self._wanted / 4)))
        same_field = [domain for earlier in self._earlier("domains", number, period) for domain in earlier.domains]
        taken = list(dict.fromkeys(domain.name for domain in (*same_field, *reversed(known))))[:_MAX_LISTED_DOMAINS]
        variables = {"count": size, "field": self._fields[number % period], "taken": taken}
        response = await self._agents.request(job, "proposer", ProposerResponse, proposer_schema(size), variables)
        if not response.domains:
            raise Dropped("unreadable", "The list of domains is empty.")
        outcome = JobOutcome()
        for domain in response.domains:
            name = " ".join(domain.name.split())
            if not normalize_name(name) or len(name) > 100:
                outcome.drops.append(("unreadable", f"{name[:100]!r} cannot name a domain."))
            elif _domain_key(name) in self._domain_keys:
                outcome.drops.append(("duplicate", f"There is a domain like {name} already."))
            elif len(known) + len(outcome.domains) < self._wanted:
                self._domain_keys.add(_domain_key(name))
                outcome.domains.append(Domain(name, domain.description.strip()))
        return outcome

    async def design_tools(self, job: str, number: int) -> JobOutcome:
        """The jobs rotate through the domains."""
        domains = self._journal.domains
        domain = domains[(number - 1) % len(domains)]
        taken = [name for earlier in self._earlier("apis", number, len(domains)) for name in earlier.refused]
        variables = {"domain": domain, "taken": taken}
        response = await self._agents.request(job, "designer", DesignerResponse, designer_schema(), variables)
        if not response.apis:
            raise Dropped("unreadable", "The list of APIs is empty.")
        outcome = JobOutcome(domain=domain.name)
        for design in response.apis:
            try:
                self._add_tool(build_tool(design), outcome)
            except Dropped as drop:
                outcome.drops.append((drop.reason, drop.detail))
        return outcome

    def _earlier(self, stage: str, number: int, period: int) -> list[JobOutcome]:
        """Return the outcomes of the earlier jobs at the same place in the rotation, latest first."""
        jobs = (f"{stage}-{earlier}" for earlier in range(number - period, 0, -period))
        return [self._journal.outcomes[job] for job in jobs if job in self._journal.outcomes]

    def _add_tool(self, tool: Tool, outcome: JobOutcome) -> None:
        suite = self._evaluation.suite_with_tool(tool.name)
        if suite or normalize_name(tool.name) in self._tool_names:
            outcome.refused.append(tool.name)
            raise Dropped("overlap" if suite else "duplicate", f"{suite or 'The set'} has an API like {tool.name}.")
        self._tool_names.add(normalize_name(tool.name))
        outcome.tools.append(tool)


def _domain_key(name: str) -> frozenset[str]:
    """Return the same key for `Pet grooming` and `Grooming of pets`."""
    return frozenset(tokenize_text(name) or [normalize_name(name)])


# The planner, the writer and the tester

_MAX_WRITER_STEPS = 12
_MAX_FAILED_CALLS = 2
_MAX_LISTED_REQUESTS = 4
_USER_MANNERS = (
    "is brief",
    "is polite",
    "is in a hurry",
    "explains why they need it",
    "writes casually",
    "writes formally",
    "asks it as a question",
    "acts for someone else",
    "mentions a detail that does not matter",
)


class _DialogueJobs:
    def __init__(
        self,
        config: GenerationConfig,
        agents: GeneratorAgents,
        journal: GenerationJournal,
        evaluation: EvaluationIndex,
        choose_topic: TopicChooser,
        live_log: WriteAheadLog | None,
    ) -> None:
        self._config = config
        self._agents = agents
        self._evaluation = evaluation
        self._choose_topic = choose_topic
        self._live_log = live_log
        self._kept = NearDuplicateIndex()
        self._user_requests: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        """The opening messages of the kept dialogues, by domain and target tool."""
        self._kept_by_group: Counter[str] = Counter()
        self._planned_by_level: Counter[int] = Counter()
        for outcome in journal.kept:
            self._remember(outcome)

    async def write_dialogue(self, job: str, number: int) -> JobOutcome:
        """Make one attempt at a dialogue, from the plan to the tester's verdict."""
        rng = Random(f"{self._config.seed} {job}")
        topic = self._choose_topic(number - 1, rng)
        variables = {
            "domain": topic.domain,
            "year": topic.pool.toolset.today.year,
            "facts": topic.sample_rows(rng),
            "target": topic.target,
            "weakness": topic.weakness_hint,
        }
        try:
            plan = await self._plan(job, topic, rng, variables)
        except Dropped as drop:
            return JobOutcome.from_drop(drop, topic.domain.name)
        available = {tool.name: tool for tool in topic.tools}
        tools = [available[name] for name in plan.apis]
        variables |= {"apis": list(map(describe_with_enums, tools)), "level": plan.level, "request": plan.request}
        draft = DialogueDraft(plan.request, plan.level, tools, topic.pool)
        try:
            self._check_novel(Dialogue("", (UserTurn(plan.request),), (), ""))
            await self._write_turns(job, draft, tools, topic.pool, variables)
            check_dialogue(draft.turns, plan.level, topic.target)
            dialogue = _build_dialogue(draft, plan, topic, number)
            self._check_novel(dialogue)
            await self._test(job, dialogue, variables)
            self._check_novel(dialogue)  # other dialogues may have been kept in the meantime
        except Dropped as drop:
            return JobOutcome.from_drop(drop, topic.domain.name, render_transcript(draft.turns))
        outcome = JobOutcome(domain=topic.domain.name, dialogue=dialogue, target=topic.target)
        self._remember(outcome)
        return outcome

    async def _plan(self, job: str, topic: Topic, rng: Random, variables: dict[str, Any]) -> Plan:
        levels = [level for level in self._config.levels if level < 3 or len(topic.tools) > 1]
        levels = levels or list(self._config.levels)
        if topic.error_class in SEARCH_ERRORS:
            levels = [level for level in levels if level > 1] or levels
        # Prefer the rarest level. Attempts count too, or a level that the model cannot write would always be chosen.
        rarest = min(
            levels, key=lambda level: self._kept_by_group[f"level-{level}"] + self._planned_by_level[level] / 2
        )
        self._planned_by_level[rarest] += 1
        variables = variables | {
            "apis": list(map(describe_with_enums, topic.tools)),
            "levels": levels,
            "level": rarest,
            "manner": rng.choice(_USER_MANNERS),
            "taken": self._user_requests[topic.domain.name, topic.target][-_MAX_LISTED_REQUESTS:],
        }
        plan = await self._agents.request(job, "planner", Plan, planner_schema(levels, topic.tools), variables)
        plan = replace(plan, request=plan.request.strip(), apis=list(dict.fromkeys(plan.apis)))
        check_plan(plan, topic, levels)
        return plan

    async def _write_turns(
        self, job: str, draft: DialogueDraft, tools: list[Tool], pool: ToolPool, variables: dict[str, Any]
    ) -> None:
        """Have the writer continue until the draft is complete. It is shown a failed call's error, and may retry."""
        schema = writer_schema(variables["level"], tools, pool.executable)
        error, failed_calls = "", 0
        async with self._open_live_calls(job, pool) as call_live:
            for step in range(_MAX_WRITER_STEPS):
                variables = variables | {
                    "real": pool.executable,
                    "transcript": render_transcript(draft.turns),
                    "error": error,
                }
                response = await self._agents.request(job, "writer", WriterResponse, schema, variables, step)
                try:
                    if await draft.extend(response, call_live):
                        return
                    error = ""
                except Dropped as drop:
                    error, failed_calls = drop.detail, failed_calls + 1
                    if drop.reason != "call_failed" or failed_calls > _MAX_FAILED_CALLS:
                        raise
        raise Dropped("malformed", f"It has not ended after {_MAX_WRITER_STEPS} steps.")

    @asynccontextmanager
    async def _open_live_calls(self, job: str, pool: ToolPool) -> AsyncIterator[LiveCaller | None]:
        """Roll back a job's live calls on exit. If a tool can change anything, only one job enters at a time."""
        if self._live_log is None:
            yield None
            return
        async with self._live_log.episode(
            exclusive=any(api.remote and api.writes for api in pool.toolset.apis.values())
        ):
            yield partial(self._live_log.call, job)

    async def _test(self, job: str, dialogue: Dialogue, variables: dict[str, Any]) -> None:
        variables = variables | {"transcript": render_transcript(dialogue.turns)}
        response = await self._agents.request(job, "tester", QualityVerdict, verdict_schema(), variables)
        if response.verdict != "keep":
            raise Dropped("rejected" if response.verdict == "wrong" else "off_level", f"The tester: {response.reason}")

    def _check_novel(self, dialogue: Dialogue) -> None:
        for reason, index in (("overlap", self._evaluation.dialogues), ("duplicate", self._kept)):
            if detail := index.find(dialogue):
                raise Dropped(reason, detail)

    def _remember(self, outcome: JobOutcome) -> None:
        assert outcome.dialogue
        opening = outcome.dialogue.turns[0]
        assert isinstance(opening, UserTurn)
        self._kept.add(outcome.dialogue.id, outcome.dialogue)
        self._user_requests[outcome.domain, outcome.target].append(opening.text)
        self._kept_by_group[outcome.dialogue.group] += 1


def _build_dialogue(draft: DialogueDraft, plan: Plan, topic: Topic, number: int) -> Dialogue:
    available = set(plan.apis) if plan.level == 1 else {SEARCH}
    if plan.level == 1 and topic.error_class in TOOL_CHOICE_ERRORS:
        available.update(topic.pool.similar_tools(topic.target))
    toolset = topic.pool.toolset
    dialogue = Dialogue(
        "",
        tuple(draft.turns),
        tuple(sorted(available)),  # the planner's order would tell a model which tool to call first
        toolset=topic.pool.reference or "assistant",
        group=f"level-{plan.level}",
        tags=(f"aim-{topic.error_class}",) if topic.error_class else (),
        clock=None if toolset.hour is None else toolset.now,
    )
    return replace(dialogue, id=f"{dialogue.calls[-1].name}-{number}".replace("/", "-"))
