"""Looking at a step, the APIs and the score."""

import asyncio
from functools import partial

from rich.console import Group, RenderableType
from rich.text import Text

from goldcall.apis import Sandbox
from goldcall.dialogues import SEARCH, AuxiliaryCall, Call, Reply, Request, UserError

from ..bench.asking import judgements
from ..bench.front import Choice, Page
from ..bench.workbench import Workbench
from ..views import details, scores, verdicts
from ..views.text import heading, lines
from .command import Command, chosen


async def _page(title: str, bench: Workbench, _: str) -> None:
    pages = details.pages(bench)
    bench.front.show(pages, [page.title for page in pages].index(title))


def api_choices(bench: Workbench) -> list[Choice]:
    apis = bench.suite.toolset(bench.episode.dialogue).apis
    return [Choice(name, api.tool.description) for name, api in sorted(apis.items())]


async def api(bench: Workbench, argument: str) -> None:
    if name := await chosen(bench, "APIs", api_choices(bench), argument):
        tool = bench.suite.toolset(bench.episode.dialogue).apis[name].tool
        bench.front.show([Page(name, lambda: details.tool_text(tool))])
        bench.front.prefill(f"/call {name}(")


async def search(bench: Workbench, query: str) -> None:
    toolset = bench.suite.toolset(bench.episode.dialogue)
    if not query or SEARCH not in toolset.apis:
        raise UserError("API Search is off." if query else "Give the words to search for.")
    result = Sandbox(toolset).run(Call(SEARCH, {"keywords": query}))
    if result.error:
        raise UserError(result.error)
    rows = [
        Text.assemble((f"{hit.get('score', '+'):>6} ", "dim"), details.tool_text(toolset.apis[hit["name"]].tool), "\n")
        for hit in result.output
    ]
    bench.front.show([Page("API Search", lambda: lines([heading(query), *rows]))])


async def gold(bench: Workbench, _: str) -> None:
    bench.show_gold = not bench.show_gold
    bench.front.changed()
    bench.front.tell(f"Gold is {'shown' if bench.show_gold else 'hidden'}.")


async def score(bench: Workbench, _: str) -> None:
    episode = bench.episode
    rows: list[RenderableType] = [scores.score(bench), scores.spending(bench.spent, bench.consulted)]
    if bench.show_gold and episode.dialogue.calls:
        rows += [Text(), heading("Gold calls"), *verdicts.gold_calls(episode, None)]
    if bench.browser and bench.browser.header.kind == "batch":
        from goldcall.batch.stored import StoredRun

        from ..views.summary import run_summary

        name = bench.browser.name
        rows += [Text(), run_summary(await asyncio.to_thread(lambda: StoredRun(name).summary()))]
    bench.front.show([Page("Score", lambda: Group(*rows))])


async def judge(bench: Workbench, _: str) -> None:
    if not bench.settings.judge or bench.episode.findings is None:
        raise UserError("No judge has seen this episode. With --judge MODEL, one grades each as it ends.")
    stored = await judgements(bench)
    given: list[AuxiliaryCall] = []

    async def recall(role: str, request: Request, key: str = "") -> Reply:
        found = [each for each in stored if (each.role, each.key, each.request) == (role, key, request)][:1]
        given.extend(found)
        return found[0].reply if found else Reply()

    await bench.suite.assess(bench.episode, recall)  # to pick out those of this very episode; nobody is asked
    bench.front.show([Page("Judge", lambda: scores.judgements(given))])


COMMANDS = (
    Command("prompt", partial(_page, "Request"), "Show the exact request", key="f2", in_footer=True),
    Command("raw", partial(_page, "Reply"), "Show the raw reply, and what the parser read from it"),
    Command("apis", partial(_page, "APIs"), "Show the APIs on offer"),
    Command("sandbox", partial(_page, "Sandbox"), "Show what the step changed in the sandbox"),
    Command("api", api, "Look up any API of the sandbox", "[NAME]", choices=api_choices),
    Command("search", search, "Ask API Search", "WORDS"),
    Command("gold", gold, "Hide or show the gold calls", key="ctrl+g"),
    Command("score", score, "Show the running score, and the open run's"),
    Command("judge", judge, "Show the judge's reasons"),
)
