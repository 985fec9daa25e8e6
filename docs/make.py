"""Writes the generated parts of the manual: `uv run python docs/make.py [commands] [examples]`.

`commands` writes commands.md from the code. `examples` runs the pages that show output, fills their `text output`
fences, and takes the tutorial's pictures. It downloads the default local model, and takes a few minutes.
"""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import click

from goldcall.selection import open_suite
from goldcall.settings import Settings
from goldcall.store.home import home
from goldcall.tui.app.app import GoldcallApp
from goldcall.tui.cli.main import cli
from goldcall.tui.commands.table import SECTIONS, format_key
from goldcall.tui.session.session import Session
from goldcall.tui.welcome import empty_suite

DOCS = Path(__file__).resolve().parent
sys.path.insert(0, str(DOCS.parent / "tests"))

from support.manual import PAGES, fences, outputs, script  # noqa: E402

# The command reference


def format_text(text: str) -> str:
    """Help text as Markdown, on one line."""
    return re.sub(
        r"`[^`]*`|[<*]", lambda found: found[0] if len(found[0]) > 1 else f"\\{found[0]}", " ".join(text.split())
    )


def describe_command(command: click.Command, ctx: click.Context) -> Iterator[str]:
    yield f"## {ctx.command_path}"
    yield f"`{' '.join([ctx.command_path, *command.collect_usage_pieces(ctx)])}`"
    yield from map(format_text, command.help.split("\n\n"))
    root_flags = [flag.get_help_record(ctx) for flag in cli.params] if ctx.parent else []
    shared = []
    for title, params in command.list_sections(ctx).items():
        lines = []
        for flag in params:
            record = flag.get_help_record(ctx) if isinstance(flag, click.Option) else None
            if not record or "--help" in flag.opts:
                continue
            if record in root_flags:
                shared.append(f"`{flag.opts[0]}`")
            else:
                lines.append(f"- `{record[0]}`: {format_text(record[1])}")
        if lines:
            yield from [] if title == "Options" else [f"**{title}**"]
            yield "\n".join(lines)
    if shared:
        yield f"As for [`goldcall`](#goldcall): {', '.join(shared)}."
    for name, inner in sorted(getattr(command, "commands", {}).items()):
        yield from describe_command(inner, click.Context(inner, ctx, name))


def describe_shell() -> Iterator[str]:
    yield "## In the TUI and the line shell"
    yield "The keys are the TUI's."
    for title, commands in SECTIONS.items():
        lines = []
        for command in commands:
            usage = f"/{command.name} {command.usage}".strip()
            key = f" ({format_key(command.key)})" if command.key else ""
            lines.append(f"- `{usage}`{key}: {format_text(command.help)}.")
        yield f"**{title}**"
        yield "\n".join(lines)
    yield "**More keys**"
    yield "\n".join(f"- {keys}: {text}." for keys, text in GoldcallApp.key_help.items())


def command_reference() -> str:
    ctx = click.Context(cli, info_name="goldcall")
    ctx.meta["given"] = {"help_all": True}
    parts = [
        "# Command reference",
        "`docs/make.py` writes this page from the code. Each command's `--help` also has examples. The debugger's "
        "commands and keys are [at the end](#in-the-tui-and-the-line-shell).",
        *describe_command(cli, ctx),
        *describe_shell(),
    ]
    return "\n\n".join(parts) + "\n"


# Real output, and pictures


def fill_output(page: Path) -> None:
    """Run a page's examples in the current folder, and put each one's output in the `text output` fence after it."""
    ran = subprocess.run(["bash", "-c", script(page)], stdout=subprocess.PIPE, encoding="utf-8", check=True)
    shown = iter(outputs(page, ran.stdout))
    fence = re.compile(r"^```text output\n.*?^```$", re.M | re.S)
    page.write_text(fence.sub(lambda _: f"```text output\n{next(shown)}```", page.read_text("utf-8")), encoding="utf-8")


async def take_picture(name: str, title: str, app: GoldcallApp, keys: list[str], size: tuple[int, int]) -> None:
    async with app.run_test(size=size) as pilot:
        for key in keys:
            await pilot.pause(2)
            await pilot.press(key)
        await pilot.pause(2)
        await app.workers.wait_for_complete()
        await pilot.pause(2)
        picture = app.export_screenshot(title=title)
    picture = re.sub(r"@font-face \{.*?\}\s*", "", picture, flags=re.S)  # so that it loads nothing from elsewhere
    picture = picture.replace("<svg ", '<svg xml:space="preserve" ', 1)  # or some viewers run words together
    (DOCS / "images" / f"{name}.svg").write_bytes(picture.encode())


def take_tutorial_pictures() -> None:
    """With the keys that the tutorial names, once its examples have run."""
    settings = Settings(mode="free")
    app = GoldcallApp(Session(settings, open_suite(settings)), ["/runs first"])
    asyncio.run(take_picture("cause", "goldcall --open first", app, [], size=(110, 26)))
    app = GoldcallApp(Session(settings, empty_suite(settings)), welcome=True)
    asyncio.run(take_picture("step", "goldcall", app, ["enter", "enter", "f6"], size=(120, 32)))


def write_examples() -> None:
    models = home() / "models"
    models.mkdir(parents=True, exist_ok=True)
    for page in PAGES:
        if not any(fence.is_output for fence in fences(page)):
            continue
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as new_home, chdir(folder):
            os.environ["GOLDCALL_HOME"] = new_home
            Path(new_home, "models").symlink_to(models)
            fill_output(page)
            if page.stem == "tutorial":
                take_tutorial_pictures()


if __name__ == "__main__":
    parts = sys.argv[1:] or ["commands", "examples"]
    if "commands" in parts:
        (DOCS / "commands.md").write_text(command_reference(), encoding="utf-8")
    if "examples" in parts:
        write_examples()
