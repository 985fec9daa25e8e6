"""Commands that show a step, the tools, the score and the judge's replies."""

import asyncio
from functools import partial

from msgspec.structs import replace
from rich.console import Group, RenderableType
from rich.text import Text

from goldcall.apis import Sandbox
from goldcall.dialogues import SEARCH, AuxiliaryCall, Call, Reply, Request, UserError
from goldcall.reports.display import summary_lead, summary_lines, summary_notes, summary_tables, summary_title
from goldcall.scoring.summary import Summary

from ..session.frontend import Choice, Page
from ..session.session import Session
from ..session.steps import judge_calls, review_if_due
from ..views.pages import judge_replies_text, step_pages, tool_text
from ..views.scores import score_text, usage_text
from ..views.state import state_page, table_page
from ..views.text import heading, join_lines, safe_text
from ..views.verdict import check_rows, gold_call_rows
from .table import resolve_choice


async def _show_step_page(first: int, session: Session, _: str) -> None:
    session.frontend.show_pages(step_pages(session), first)


do_prompt = partial(_show_step_page, 0)
do_raw = partial(_show_step_page, 1)
do_apis = partial(_show_step_page, 2)
do_sandbox = partial(_show_step_page, 3)


async def do_state(session: Session, argument: str) -> None:
    episode, suite = session.episode, session.suite
    count = session.selected + 1 if episode.attempts else 0
    name, _, query = argument.partition(" ")
    await asyncio.to_thread(suite.prepare)
    if name:  # on a thread, since the calls are replayed, and a table may be large
        content = await asyncio.to_thread(table_page, episode, count, suite, name, query.strip())
    else:
        content = await asyncio.to_thread(state_page, episode, count, suite, session.show_gold)
    session.frontend.show_pages([Page("State", lambda: content)])


def state_choices(session: Session) -> list[Choice]:
    return [Choice(name) for name in session.suite.dataset.read_state(session.episode.dialogue, [])]


def api_choices(session: Session) -> list[Choice]:
    apis = session.suite.toolset(session.episode.dialogue).apis
    return [Choice(name, api.tool.description) for name, api in sorted(apis.items())]


async def do_api(session: Session, argument: str) -> None:
    if name := await resolve_choice(session, "Tools", api_choices(session), argument):
        tool = session.suite.toolset(session.episode.dialogue).apis[name].tool
        session.frontend.show_pages([Page(name, lambda: tool_text(tool))])
        session.frontend.prefill(f"/call {name}(")


async def do_search(session: Session, query: str) -> None:
    toolset = session.suite.toolset(session.episode.dialogue)
    if not query:
        raise UserError("Give the words to search for.")
    if SEARCH not in toolset.apis:
        raise UserError("API Search is off.")
    result = Sandbox(toolset).run(Call(SEARCH, {"keywords": query}))
    if result.error:
        raise UserError(result.error)
    rows = [
        Text.assemble((f"{hit.get('score', '+'):>6} ", "dim"), tool_text(toolset.apis[hit["name"]].tool), "\n")
        for hit in result.output
    ]
    session.frontend.show_pages([Page("API Search", lambda: join_lines([heading(query), *rows]))])


async def do_hide(session: Session, _: str) -> None:
    set_gold_shown(session, not session.show_gold)


def set_gold_shown(session: Session, shown: bool) -> None:
    session.show_gold = shown
    session.frontend.session_changed()
    session.frontend.show_message(f"Gold is {'shown' if session.show_gold else 'hidden'}.")


async def do_score(session: Session, _: str) -> None:
    episode = session.episode
    rows: list[RenderableType] = [score_text(session), usage_text(session.requested_attempts, session.auxiliary_calls)]
    if session.show_gold and episode.dialogue.calls:
        rows += [Text(), heading("Gold calls"), *gold_call_rows(episode, None)]
    if session.show_gold and (checks := check_rows(episode)):
        rows += [Text(), heading("Checks"), *checks]
    if session.browser and session.browser.is_batch:
        rows += [Text(), _draw_summary(await session.browser.load_summary())]
    session.frontend.show_pages([Page("Score", lambda: Group(*rows))])


def _draw_summary(summary: Summary) -> RenderableType:
    parts: list[RenderableType] = [heading(f"{summary.run}: {summary_title(summary)}")]
    parts += map(heading, summary_lead(summary))
    for index, table in enumerate(summary_tables(summary)):
        parts += [Text(), table.to_rich()] if index else [table.to_rich()]
    return Group(*parts, *map(safe_text, (*summary_lines(summary), *summary_notes(summary))))


async def do_judge(session: Session, model: str) -> None:
    if model and model != session.settings.judge:
        session.require_suite()
        await session.configure(judge=model)
        episode, scorer = session.episode, session.suite.scorer
        if episode.labels is not None and not scorer.review_calls(episode):  # those of another judge
            session.commit(scorer.settle(replace(episode, labels=None)), session.branch)
    if session.settings.judge:
        await review_if_due(session)
    if not session.settings.judge or session.episode.labels is None:
        if model:
            session.frontend.show_message(f"{model} judges each episode that needs it, as it ends.")
            return
        raise UserError("No judge has seen this episode. With /judge MODEL or --judge, one grades each as it ends.")
    # Replaying the review picks out the calls that belong to this episode. No model is asked.
    replay = _ReplayedModels(await judge_calls(session))
    await session.suite.scorer.review(session.episode, replay)
    session.frontend.show_pages([Page("Judge", lambda: judge_replies_text(replay.used))])


class _ReplayedModels:
    """`AuxiliaryModels` that only give stored replies, and note which were used."""

    def __init__(self, stored: list[AuxiliaryCall]) -> None:
        self._stored = stored
        self.used: list[AuxiliaryCall] = []

    async def complete(self, role: str, request: Request, key: str = "") -> Reply:
        for call in self._stored:
            if (call.role, call.key, call.request) == (role, key, request):
                self.used.append(call)
                return call.reply
        return Reply()

    def take_stored(self, key: str) -> bool:
        return False
