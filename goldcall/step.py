"""Taking a step in a suite: this puts on the wrappers that the step needs, and calls the loop in agent/loop.py."""

import dataclasses
from collections.abc import Coroutine
from typing import Any, TypeVar

from msgspec.structs import replace

from goldcall.agent import (
    Action,
    Agent,
    ArgumentEditor,
    BacktrackingAgent,
    BacktrackingEnvironment,
    BacktrackingScorer,
    CheckpointingAgent,
    CheckpointingEnvironment,
    Emit,
    Environment,
    FixedAgent,
    Format,
    ModelAgent,
    Observation,
    OwnAgent,
    PersonUser,
    RecoveringAgent,
    Scorer,
    User,
    advance,
    advance_own_agent,
    apply_edit,
    backtrack,
    parse_reply,
)
from goldcall.dialogues import (
    MAX_STEPS,
    STEP_LIMIT,
    AssistantMessage,
    Attempt,
    Dialogue,
    Episode,
    Reply,
    SearchPlan,
    Speaker,
    Usage,
    UserError,
)
from goldcall.store import SuiteInfo

from .environment import Services
from .settings import Settings
from .suite import Suite

T = TypeVar("T")

_DEFAULT_TRIES = {"react": 1, "dfs": 2}


async def take_step(
    episode: Episode, agent: Agent, suite: Suite, services: Services | None = None, emit: Emit | None = None
) -> Episode:
    """The episode with one more attempt. Under a search plan, it is made on the branch that the search moves to."""
    episode, services = backtrack(episode), services or Services()
    environment, scorer = _environment(episode, suite, services), _scorer(episode, suite)
    user = open_user(episode, suite, services)
    if is_greeting_due(episode):
        greeting = episode.dialogue.greeting
        names = (agent.model.name, agent.format.name) if isinstance(agent, ModelAgent) else ("", "")
        agent = FixedAgent(AssistantMessage(greeting), Reply(greeting, usage=Usage(cost=0.0)), *names)
    if isinstance(agent, OwnAgent):
        toolset, checkpoints = suite.toolset(episode.dialogue), services.checkpoints
        return await advance_own_agent(episode, agent, environment, toolset, scorer, user, checkpoints, emit)
    if not isinstance(agent, ModelAgent):  # the wrappers below are all about a model's requests
        return await advance(episode, agent, environment, scorer, user, emit)

    model_agent = agent
    if episode.mode == "free" and len(episode.attempts) > bool(episode.dialogue.greeting):
        # A model that talks itself out of context has failed. As an error, its episode would drop out of the scores.
        model_agent = dataclasses.replace(agent, overflow_is_wrong=True)
    agent = recovery = RecoveringAgent(model_agent, services.checkpoints, episode.next_step)
    if episode.plan:
        agent = BacktrackingAgent(agent, episode, native=model_agent.format.syntax == "native")
    if model_agent.edit_arguments:
        finish = episode.plan.finish if episode.plan else ""
        agent = ArgumentEditor(agent, model_agent, suite.toolset(episode.dialogue), finish, recovery.save_reply)
    agent = CheckpointingAgent(agent, recovery, episode, calls_can_fail=environment.checkpoint != "nothing")
    if environment.checkpoint == "results":
        environment = CheckpointingEnvironment(environment, recovery)

    episode = await advance(episode, agent, environment, scorer, user, emit)
    recovery.discard()
    return episode


def is_greeting_due(episode: Episode) -> bool:
    return episode.mode == "free" and bool(episode.dialogue.greeting) and not episode.attempts


def open_user(episode: Episode, suite: Suite, services: Services) -> User:
    """Whoever plays the episode's user."""
    if episode.user == "model":
        return dataclasses.replace(suite.simulated_user, models=services.models)
    return PersonUser() if episode.user == "person" else suite.user


def observe(episode: Episode, suite: Suite) -> Observation:
    """What an agent is told before the episode's next step."""
    return _environment(episode, suite, Services()).observe()


def score_step(episode: Episode, agent: FixedAgent, suite: Suite) -> Attempt:
    """Run and score a given turn as the episode's next step. It needs no event loop, so the calls must be offline."""
    return _run_without_waiting(take_step(episode, agent, suite, Services(threads=False))).attempts[-1]


def rescore(episode: Episode, attempt: Attempt, format: Format, suite: Suite) -> Attempt:
    """A stored attempt, as the episode's next step, under today's parser and rules. No request is sent.

    A free-running attempt keeps the turn that was parsed at the time, since the rest of its episode followed from it.
    """
    if attempt.answer:  # a question that the user answered
        return attempt
    if episode.mode == "free":
        return replace(attempt, verdict=_scorer(episode, suite).verdict(episode, attempt.turn, attempt.reply))
    observation = observe(episode, suite)
    action = Action(
        turn=parse_reply(format, attempt.reply, observation),
        model=attempt.model,
        format=attempt.format,
        request=attempt.request,
        reply=attempt.reply,
        edit=attempt.edit,
    )
    action = apply_edit(action, format, observation, suite.toolset(episode.dialogue))
    scored = score_step(episode, FixedAgent(action.turn, action.reply), suite)
    return replace(attempt, turn=scored.turn, verdict=scored.verdict, edit=action.edit)


def new_episode(dialogue: Dialogue, settings: Settings, info: SuiteInfo) -> Episode:
    plan = search_plan(settings, info)
    user: Speaker = "model" if settings.user else "script"
    return Episode(dialogue, settings.mode, limit=settings.max_steps, plan=plan, user=user)


def search_plan(settings: Settings, info: SuiteInfo) -> SearchPlan | None:
    """The plan that the settings ask for. None means one line of steps, with no way to give up."""
    for name in ("max_steps", "max_depth", "max_requests", "tries"):
        if (getattr(settings, name) or 0) > MAX_STEPS:
            raise UserError(f"--{name.replace('_', '-')} goes up to {MAX_STEPS:,}.")
    strategy = settings.strategy or ("react" if info.finish or settings.tries else None)
    if settings.max_requests and strategy != "dfs":
        raise UserError("--max-requests needs --strategy dfs.")
    if strategy is None:
        if settings.max_depth:
            raise UserError("--max-depth needs a --strategy. Without one, --max-steps is the limit.")
        return None
    if settings.mode != "free":
        cause = f"{info.name} has no gold history" if info.finish else "A search follows the model's own calls"
        raise UserError(f"{cause}, so it needs --mode free.")
    if settings.max_steps != STEP_LIMIT:
        raise UserError(f"The {strategy} strategy is limited by --max-depth, not --max-steps. A call counts 2.")
    limits = {"depth": settings.max_depth, "requests": settings.max_requests}
    given = {name: value for name, value in limits.items() if value}
    return SearchPlan(strategy, settings.tries or _DEFAULT_TRIES[strategy], info.finish, **given)


def _environment(episode: Episode, suite: Suite, services: Services) -> Environment:
    environment = suite.environment(episode, services)
    return BacktrackingEnvironment(environment, episode) if episode.plan else environment


def _scorer(episode: Episode, suite: Suite) -> Scorer:
    return BacktrackingScorer(suite.scorer) if episode.plan else suite.scorer


def _run_without_waiting(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    coroutine.close()
    raise RuntimeError("A step that is scored offline waited for something.")
