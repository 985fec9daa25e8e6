"""The commands that try one part of the harness by itself: `formats`, `parse` and `search`."""

import sys
from typing import Any

import click
import msgspec

from goldcall.dialogues import (
    AssistantMessage,
    FileError,
    ParseError,
    ToolCalls,
    UserError,
    decode_text,
    did_you_mean,
    parse_rows,
    read_stream,
)
from goldcall.settings import Settings
from goldcall.suites import benchmarks

from .console import echo, echo_json, echo_table
from .options import JSON, POSITIVE, Command, Flag, OneOf, completer, format_names, suite_flags

_STDIN = "standard input"


@click.command(cls=Command, examples=["goldcall formats", "goldcall formats react > mine.jinja"])
@click.argument(
    "name", required=False, shell_complete=completer(lambda: (name for name in format_names() if name != "paper"))
)
def formats(name: str | None) -> None:
    """List the prompt formats, or print one's template to edit."""
    from goldcall.agent import BUILT_IN, built_in_template
    from goldcall.runs.agents import FORMATS
    from goldcall.store import saved_formats

    if not name:
        echo("\n".join([*FORMATS, *saved_formats()]))
    elif name in BUILT_IN:
        echo(built_in_template(name).source.rstrip("\n"))
    elif name in (saved := saved_formats()):
        echo(saved[name].rstrip("\n"))
    else:
        known = [*BUILT_IN, *saved]
        raise UserError(f"{name} has no template; these have: {', '.join(known)}.{did_you_mean(name, known)}")


@click.command(cls=Command, examples=['echo \'{"format": "bracket", "text": "[GetToday()]"}\' | goldcall parse --each'])
@click.option("--each", "by_row", is_flag=True, help='Read {"format", "text"} rows, and print one JSON line for each.')
@click.option(
    "--format",
    "syntax",
    type=OneOf("react", "bracket", "json", "paper"),
    default="react",
    metavar="NAME",
    help="react (the default), bracket or json.",
)
def parse(by_row: bool, syntax: str) -> None:
    """Show what the parser reads in a model's text.

    The text is given on standard input.
    """
    from goldcall.agent import READERS

    text = decode_text(read_stream(sys.stdin.buffer, _STDIN), _STDIN)
    for line, row in parse_rows(text, _STDIN) if by_row else [(0, {"text": text})]:
        row = {key.strip().lower(): value for key, value in row.items()}
        name = str(row.get("format", syntax)).strip().lower()
        parser = READERS.get("bracket" if name == "paper" else name)
        if parser is None:
            cause = f"the format must be one of {', '.join(READERS)}, not {name[:40]}.{did_you_mean(name, READERS)}"
            raise FileError(_STDIN, cause, line)
        if not isinstance(row.get("text"), str):
            raise FileError(_STDIN, "the row needs text", line)
        echo_json(_turn_to_json(parser(row["text"])))


def _turn_to_json(turn: ToolCalls | AssistantMessage | ParseError) -> dict[str, Any]:
    if isinstance(turn, ToolCalls):
        return {"calls": [{"name": call.name, "arguments": call.arguments} for call in turn.calls]}
    return {"reply": True} if isinstance(turn, AssistantMessage) else {"malformed": True, "reason": turn.reason}


@click.command(
    cls=Command,
    params=[
        click.Argument(["queries"], nargs=-1, metavar="[QUERY]..."),
        *suite_flags(default=Settings().suite),
        Flag("--top", type=POSITIVE, default=3, metavar="K", help="How many hits; default 3."),
        Flag("--evaluate", is_flag=True, help="Score the retriever on the suite's gold queries."),
        JSON,
    ],
    examples=['goldcall search "wake me up at six"', "goldcall search --evaluate --json"],
)
def search(queries: tuple[str, ...], top: int, evaluate: bool, as_json: bool, **options: Any) -> None:
    """Query API Search. It covers the APIs of levels 1 and 2, unless --level 3 is given."""
    from goldcall.reports.display import score_table
    from goldcall.scoring.retrieval import score_retrieval
    from goldcall.selection import open_dataset

    if bool(queries) == evaluate:
        raise click.UsageError("Give either queries or --evaluate.")
    if options["search"] == "off":
        raise UserError("--search off leaves nothing to ask.")
    if (benchmark := benchmarks().get(options["suite"])) and benchmark.one_reply:
        raise UserError(f"{benchmark.name} has no API Search: each entry brings its own functions.")
    dataset = open_dataset(Settings.from_options(options))
    toolset = dataset.dialogues[0].toolset
    retriever = dataset.retrievers[toolset]
    if evaluate:
        board = score_retrieval(dataset.dialogues, dataset.toolsets, dataset.retrievers, dataset.retrieval_query)
        scores = board.scores(dataset.groups)
        if not scores:
            raise UserError("These dialogues hold no gold search to evaluate on.")
        if as_json:
            echo_json({"suite": dataset.name, "retriever": retriever.name, "scores": msgspec.to_builtins(scores)})
        else:
            echo(score_table(scores).to_text())
    for query in queries:
        hits = retriever.rank(query, top)
        if as_json:
            echo_json([hit.name for hit in hits])
        elif not hits:
            echo(f"Nothing found for {query}")
        else:
            apis = dataset.toolsets[toolset].apis
            rows = [[hit.name, f"{hit.score:.2f}", apis[hit.name].tool.description] for hit in hits]
            echo_table([query, "score", ""], rows, right=["score"])
