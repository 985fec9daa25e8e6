"""Every command's help and examples, suggestions for what is mistyped, and Tab completion."""

import itertools
import shlex
from pathlib import Path

import click
import pytest
from click.shell_completion import ShellComplete

from goldcall.runs.agents import FORMATS
from goldcall.store import save_format
from goldcall.suites import benchmarks
from goldcall.tui.cli.main import cli


def walk(command=cli, path=()):
    yield pytest.param(path, command, id=" ".join(path) or "goldcall")
    for name, each in getattr(command, "commands", {}).items():
        yield from walk(each, (*path, name))


def parse(words):
    """Parse a command line down to its last subcommand, running none."""
    ctx = click.Context(cli, **cli.context_settings)
    while True:
        rest = click.Command.parse_args(ctx.command, ctx, words)
        if not rest:
            return ctx
        name, *words = rest
        ctx = click.Context(ctx.command.commands[name], ctx, name)


def arguments(example):
    words = shlex.split(example.removeprefix('eval "$(').replace(')"', ""), comments=False)
    after = words[words.index("goldcall") + 1 :]
    return list(itertools.takewhile(lambda word: word not in ("#", "|", ">", "--help"), after))


@pytest.mark.parametrize(("path", "command"), list(walk()))
def test_help_explains_each_option_and_ends_in_examples_that_parse(goldcall, path, command):
    ran = goldcall(*path, "--help")
    assert ran.status == 0
    assert ran.out.endswith("Examples:\n" + "".join(f"  {example}\n" for example in command.examples))
    assert not [line for line in ran.out.splitlines() if line.startswith("  ") and line.endswith("...")]
    assert all(each.help for each in command.params if isinstance(each, click.Option))
    assert tuple(arguments(command.examples[0])[: len(path)]) == path
    for example in command.examples:
        if "--help" not in example:
            parse(arguments(example))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("comprae a b", "compare"),
        ("data fecth api-bank", "fetch"),
        ("data fetch apibank", "api-bank"),
        ("--batch --modle gold", "--model"),
        ("--batch --mode techer", "teacher"),
        ("export a --to htm", "html"),
        ("formats raect", "react"),
        ("parse --format brackets", "bracket"),
        ("--batch --model gold --suite strater", "starter"),
        ("--batch --model gold --format raect", "react"),
        ("--batch --model gold --group levle-1", "level-1"),
        ("--batch --model gold --method multapi", "multiapi"),
    ],
)
def test_a_mistyped_name_gets_a_suggestion(goldcall, typed, meant):
    ran = goldcall(*typed.split())
    assert ran.status == 2
    assert meant in ran.err.partition("Did you mean")[2]


def completions(line):
    *words, begun = line.split(" ")
    found = ShellComplete(cli, {}, "goldcall", "").get_completions(words, begun)
    return [each.value if each.type == "plain" else f"<{each.type}>" for each in found]


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("comp", ["compare", "completion"]),
        ("--batch --fail", ["--fail-under"]),
        ("--mode t", ["teacher"]),
        ("--suite ", list(benchmarks())),
        ("--suite ./", ["<file>"]),
        ("--model g", ["gold"]),
        ("data fetch api", ["api-bank"]),
        ("score --data ", ["<dir>"]),
        ("show nothing", []),
        ("generate --write-prompts here --dia", ["--dialogues"]),
    ],
)
def test_tab_offers_names_or_paths_and_does_nothing(line, offered):
    assert completions(line) == offered
    assert list(Path().iterdir()) == []


def test_what_is_stored_is_completed_and_suggested(goldcall):
    goldcall("--batch", "--model", "gold", "--limit", 1, "--run", "first")
    save_format("terse", "Be brief.")
    assert completions("show f") == completions("compare first ") == completions("--open ") == ["first"]
    assert sorted(completions("--format ")) == sorted([*FORMATS, "terse"])
    assert "Did you mean first?" in goldcall("show", "frist").err
    assert goldcall("formats").out.split()[-1] == "terse"
    assert goldcall("formats", "terse").out == "Be brief.\n"


@pytest.mark.parametrize(("path", "command"), list(walk()))
def test_every_option_that_takes_a_path_completes_it(path, command):
    flags = [each.opts[0] for each in command.params if each.metavar in ("DIR", "FILE", "PATH", "SOURCE")]
    for flag in (each for each in flags if each.startswith("--")):
        assert completions(" ".join([*path, flag, "./"])) in (["<file>"], ["<dir>"])


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_the_completion_script_is_printed_whatever_the_folder_holds(goldcall, shell):
    Path("goldcall.toml").write_text("broken", encoding="utf-8")
    assert f"_GOLDCALL_COMPLETE={shell}_complete" in goldcall("completion", shell).out
