"""`goldcall search`."""

from typing import Any

import click
import msgspec

from goldcall.dialogues import UserError

from .kinds import POSITIVE, Command, Option
from .options import (
    JSON,
    settings_from,
    suite_options,
)
from .output import say, say_json, say_table
from .summary import say_scores


@click.command(
    cls=Command,
    params=[
        click.Argument(["queries"], nargs=-1, metavar="[QUERY]..."),
        *suite_options(),
        Option("--top", type=POSITIVE, default=3, metavar="K", help="How many hits; default 3."),
        Option("--evaluate", is_flag=True, help="Score the retriever on the suite's gold queries."),
        JSON,
    ],
    examples=['goldcall search "wake me up at six"', "goldcall search --evaluate --json"],
)
def search(queries: tuple[str, ...], top: int, evaluate: bool, as_json: bool, **options: Any) -> None:
    """Ask API Search. It covers the APIs of levels 1 and 2, unless --level 3 is given."""
    from goldcall.batch.retrieval import retrieval_scores
    from goldcall.suites import open_suite

    if bool(queries) == evaluate:
        raise click.UsageError("Give either queries or --evaluate.")
    if options["search"] == "off":
        raise UserError("--search off leaves nothing to ask.")
    if options["suite"] == "bfcl":
        raise UserError("bfcl has no API Search: each entry brings its own functions.")
    suite = open_suite(settings_from(options))
    toolset = suite.dialogues[0].toolset
    retriever = suite.retrievers[toolset]
    if evaluate:
        scores = retrieval_scores(suite)
        if not scores:
            raise UserError("These dialogues hold no gold search to evaluate on.")
        report = {"suite": suite.name, "retriever": retriever.name, "scores": msgspec.to_builtins(scores)}
        say_json(report) if as_json else say_scores(scores)
    for query in queries:
        hits = retriever.rank(query, top)
        if as_json:
            say_json([hit.name for hit in hits])
        elif not hits:
            say(f"Nothing found for {query}")
        else:
            apis = suite.toolsets[toolset].apis
            rows = [[hit.name, f"{hit.score:.2f}", apis[hit.name].tool.description] for hit in hits]
            say_table([query, "score", ""], rows, right=["score"])
