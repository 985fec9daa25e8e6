"""What the manual points at exists: its links, the files that it names, and the flags of commands that are not run."""

import re
import runpy
import shlex

import click
import pytest

from goldcall.dialogues.untrusted import (
    MAX_CALLS,
    MAX_DEPTH,
    MAX_DIALOGUE_BYTES,
    MAX_FILE_BYTES,
    MAX_REPLY,
    MAX_STEPS,
    MAX_YAML_CSV_BYTES,
)
from goldcall.tui.cli.main import cli
from support import ROOT
from support.manual import PAGES, fences, prose

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_there(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@each_page
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page)))
    assert [link for link in links if not is_there(link, page)] == []


@each_page
def test_the_source_files_named_exist(page):
    named = re.findall(
        r"\b(?:agent|apis|dialogues|goldcall|store|tests|tui)/[\w/-]+\.(?:py|sh)\b", page.read_text("utf-8")
    )
    assert [name for name in named if not (ROOT / name).exists() and "NAME" not in name and "my_" not in name] == []


def test_the_readme_lists_every_page():
    assert {*re.findall(r"\(docs/([\w-]+\.md)\)", prose(PAGES[0]))} == {page.name for page in PAGES[1:]}


def test_the_command_reference_is_up_to_date():
    reference = runpy.run_path(ROOT / "docs" / "make.py")["command_reference"]()
    assert (ROOT / "docs" / "commands.md").read_text(encoding="utf-8") == reference, "Run docs/make.py commands."


def parse(command, words):
    """As click does, short of reading the values."""
    _, rest, _ = command.make_parser(click.Context(command)).parse_args(words)
    if rest:
        parse(command.commands[rest[0]], rest[1:])


def test_the_commands_that_are_not_run_are_well_formed():
    text = "".join(fence.text for page in PAGES for fence in fences(page) if fence.language == "sh" and not fence.runs)
    commands = re.findall(r"(?m)(?:^|run |&& |=\S+ )goldcall (.*?)(?: [>|&].*)?$", text.replace("\\\n", " "))
    assert commands
    for command in commands:
        parse(cli, shlex.split(command, comments=True))


def test_the_stated_limits_are_the_real_ones():
    stated = {
        "Dialogues in JSON or JSON Lines": f"{MAX_DIALOGUE_BYTES // 2**20} MiB",
        "YAML or CSV": f"{MAX_YAML_CSV_BYTES // 2**20} MiB",
        "Any other file or pipe that is read whole": f"{MAX_FILE_BYTES // 2**20} MiB",
        "Nesting": f"{MAX_DEPTH} levels",
        "A reply, with its reasoning and calls": f"{MAX_REPLY:,} characters",
        "Calls in a reply": f"{MAX_CALLS} calls",
        "A dialogue": f"{MAX_STEPS:,} turns",
    }
    page = prose(ROOT / "docs" / "limits.md")
    assert [what for what, limit in stated.items() if f"| {what} | {limit}" not in page] == []
