"""From the settings to the plan that an episode's search follows."""

from goldcall.dialogues import MAX_STEPS, STEP_LIMIT, Dialogue, Episode, SearchPlan, UserError

from .settings import Settings
from .suites import Suite

_TRIES = {"react": 1, "dfs": 2}


def plan_for(settings: Settings, suite: Suite) -> SearchPlan | None:
    """None where the episode is one line of steps, with no way to give up."""
    for name in ("max_steps", "max_depth", "max_requests", "tries"):
        if (getattr(settings, name) or 0) > MAX_STEPS:
            raise UserError(f"--{name.replace('_', '-')} goes up to {MAX_STEPS:,}.")
    strategy = settings.strategy or ("react" if suite.finish or settings.tries else None)
    if settings.max_requests and strategy != "dfs":
        raise UserError("--max-requests needs --strategy dfs.")
    if strategy is None:
        if settings.max_depth:
            raise UserError("--max-depth needs a --strategy. Without one, --max-steps is the limit.")
        return None
    if settings.mode != "free":
        cause = f"{suite.name} has no gold history" if suite.finish else "A search lives with its own calls"
        raise UserError(f"{cause}, so it needs --mode free.")
    if settings.max_steps != STEP_LIMIT:
        raise UserError(f"The {strategy} strategy is limited by --max-depth, not --max-steps. A call counts 2.")
    limits = {"depth": settings.max_depth, "requests": settings.max_requests}
    given = {name: value for name, value in limits.items() if value}
    return SearchPlan(strategy, settings.tries or _TRIES[strategy], suite.finish, **given)


def new_episode(dialogue: Dialogue, settings: Settings, suite: Suite) -> Episode:
    return Episode(dialogue, settings.mode, limit=settings.max_steps, plan=plan_for(settings, suite))


def plan_notes(settings: Settings, suite: Suite) -> list[str]:
    """A score that came of several tries must not pass for a first try's."""
    plan = plan_for(settings, suite)
    if plan is None or (plan.strategy, plan.tries) == ("react", 1):
        return []
    if plan.strategy == "react":
        return [f"ReAct with up to {plan.tries} attempts, to depth {plan.depth}."]
    return [f"Depth-first search (DFSDT) of width {plan.tries}, to depth {plan.depth} and {plan.requests} requests."]
