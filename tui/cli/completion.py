"""`goldcall completion`, and what Tab offers for an option's value."""

import pkgutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.util import find_spec

import click
from click.shell_completion import CompletionItem, get_completion_class

from goldcall.dialogues import UserError, printable

from .kinds import Command, OneOf
from .output import say_bytes

Complete = Callable[[click.Context, click.Parameter, str], list[CompletionItem]]


def offering(names: Callable[[], Iterable[str]] = tuple, paths: str = "") -> Complete:
    """The names that begin as typed or, with none, the shell's own `paths`: file or dir. Bash cannot mix the two."""

    def complete(ctx: click.Context, param: click.Parameter, begun: str) -> list[CompletionItem]:
        found = []
        with suppress(UserError):  # the command itself will say what is wrong
            for name in names():
                if name.startswith(begun):
                    found.append(CompletionItem(printable(name)))
        return found or [CompletionItem(begun, type=paths)] * bool(paths)

    return complete


def _suites() -> Iterable[str]:
    """`suites.NAMES`, without the half second that importing the engine would add to each Tab."""
    spec = find_spec("goldcall.suites")
    modules = pkgutil.iter_modules(spec.submodule_search_locations if spec else [])
    return (each.name.replace("_", "-") for each in modules if not each.name.startswith("_"))


def _formats() -> Iterable[str]:
    from goldcall.store import saved_formats

    yield from ("react", "bracket", "json", "native", "paper")
    yield from saved_formats()


def _templates() -> Iterable[str]:
    return (name for name in _formats() if name != "paper")


def _models() -> Iterable[str]:
    from goldcall.agent import usable_models

    return ["local", "gold", *usable_models()]


def _runs() -> Iterable[str]:
    from goldcall.store import run_names

    return sorted(run_names())


FILES, FOLDERS = offering(paths="file"), offering(paths="dir")
SUITES, FORMATS, TEMPLATES = offering(_suites, "file"), offering(_formats, "file"), offering(_templates)
MODELS, RUNS = offering(_models), offering(_runs)


@click.command(
    cls=Command,
    examples=[
        'eval "$(goldcall completion bash)"  # in ~/.bashrc',
        'eval "$(goldcall completion zsh)"   # in ~/.zshrc, after compinit',
        "goldcall completion fish | source   # in ~/.config/fish/config.fish",
    ],
)
@click.argument("shell", type=OneOf("bash", "zsh", "fish"))
@click.pass_context
def completion(ctx: click.Context, /, shell: str) -> None:
    """Print the script that turns on Tab completion in a shell.

    goldcall must be on the PATH. Bash must be 4.4 or later.
    """
    script = get_completion_class(shell)
    assert script
    say_bytes([script(ctx.find_root().command, {}, "goldcall", "_GOLDCALL_COMPLETE").source().encode()])
