"""A batch that is started from a session, and watched in its frontend."""

import asyncio
import dataclasses
from typing import TYPE_CHECKING

from goldcall.agent import RECORDING
from goldcall.dialogues import UserError
from goldcall.reports.display import MODE_LABELS
from goldcall.runs.live import live_toolset
from goldcall.selection import open_suite
from goldcall.settings import Settings
from goldcall.suite import Suite, with_toolsets

from ..cli.jobs import describe_batch_status, label_score, show_model_loading
from .session import Session
from .start import limit_to_recording

if TYPE_CHECKING:
    from goldcall.scoring.summary import Summary


async def watch_batch(session: Session, name: str, settings: Settings, suite: Suite) -> tuple["Summary", str]:
    """Run or resume a batch. Returns its summary, and the sentences that report it."""
    from goldcall.runs.batch import Batch

    if session.batch:
        raise UserError(f"The batch {session.batch.name} is still running. /stop ends it.")
    if settings.model == RECORDING:
        settings = limit_to_recording(settings)
        suite = await asyncio.to_thread(open_suite, settings)
    if live_toolset(suite) and settings.mode == "free":
        if not (session.live_calls and session.live_calls.allowed):
            warning = "It makes every call that the model asks for, and rolls back those that have an inverse."
            if await session.frontend.ask_consent("Make live calls?", warning) not in ("yes", "all"):
                raise UserError("No batch was started. After /mode teacher, it would make no live call.")
        await session.stop()
        await session.roll_back_live_calls()
        settings = settings.replace(allow_live=True)
    if suite is session.suite:
        suite = _without_close(suite, settings)
    session.batch = batch = Batch(name, settings, suite=suite)
    batch.client.hides_secrets = session.client.hides_secrets

    def show_status() -> None:
        session.frontend.show_progress(f"Batch: {describe_batch_status(batch)}", *batch.state.progress)

    try:
        summary = await batch.run(show_status, show_model_loading(session.frontend.show_progress))
    finally:
        session.batch = None
        session.frontend.show_progress("")
    sentences = [f"Batch, {MODE_LABELS[settings.mode]}: {_format_headline(summary, suite)}."]
    sentences += [f"Not rolled back: {call}" for call in batch.live_calls.remaining]
    return summary, " ".join(sentences)


def _without_close(suite: Suite, settings: Settings) -> Suite:
    """A batch closes its suite, but the session's MCP server must stay up: it may hold the open episode's state."""
    toolsets = {
        name: dataclasses.replace(toolset, source=dataclasses.replace(toolset.source, close=None))
        for name, toolset in suite.dataset.toolsets.items()
        if toolset.source and toolset.source.close
    }
    return with_toolsets(suite, settings, toolsets)


def _format_headline(summary: "Summary", suite: Suite) -> str:
    headline, label = summary.headline, label_score(summary.model)
    if headline is None:
        return f"scored by group{label}"
    if not headline.n:
        return "no score"
    if not suite.info.overall:
        unit = "entries"
    elif headline.metric == "accuracy":
        unit = "calls"
    else:
        unit = "samples" if suite.dialogues[0].calls else "queries"
    judge = f", judged by {summary.judge}" if summary.judge else ""
    return f"{headline.metric} {headline.value:.1%} on {headline.n} {unit}{label}{judge}"
