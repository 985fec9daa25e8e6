"""Choosing a search over branches, and moving about its tree."""

from msgspec.structs import replace
from rich.console import Group

from goldcall.agent import grown, tries
from goldcall.dialogues import UserError

from ..bench.front import Page
from ..bench.session import Line
from ..bench.workbench import Workbench
from ..views.text import heading
from ..views.tree import plan_name, tree_rows, tree_title
from .command import Command, number, words


async def strategy(bench: Workbench, argument: str) -> None:
    name, _, count = argument.partition(" ")
    if name not in ("react", "dfs", "off") or (count and name == "off"):
        raise UserError("Write /strategy react [ATTEMPTS], /strategy dfs [WIDTH] or /strategy off.")
    await bench.configure(
        strategy=None if name == "off" else name,
        tries=number(count.strip()) if count else None,
        max_depth=bench.settings.max_depth if name != "off" or bench.suite.finish else None,
        max_requests=bench.settings.max_requests if name == "dfs" else None,
    )
    bench.go(Line(bench.fresh(bench.suite.by_id.get(bench.episode.dialogue.id, bench.suite.dialogues[0]))))
    plan = bench.episode.plan
    bench.front.tell(f"A new branch, with {f'the strategy {plan_name(plan)}' if plan else 'no search'}.")


async def tree(bench: Workbench, argument: str) -> None:
    episode = bench.episode
    if not episode.plan:
        raise UserError("This episode is no search. /strategy dfs starts one, and /branches compares retries.")
    made = tries(episode)
    if not argument:
        rows = tree_rows(episode, episode.attempts[bench.selected] if episode.attempts else None)
        bench.front.show([Page("Tree", lambda: Group(heading(tree_title(episode)), *rows))])
        return
    if (count := number(argument)) > len(made):
        raise UserError(f"This search has no try {count}.")
    await bench.stop()
    bench.put(grown(replace(episode, attempts=(), dropped=(), findings=None), made[:count]))
    bench.front.tell(f"Branch {len(bench.branches)} is the search as it stood after try {count}. /branch goes back.")


COMMANDS = (
    Command("strategy", strategy, "Let the model give up and retry", "NAME [N]", choices=words("react", "dfs", "off")),
    Command("tree", tree, "Show the search's tree, or go to one of its tries", "[N]"),
)
