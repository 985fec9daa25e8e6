"""`--help`, and options that a suite has no use for."""

import re

import pytest

from goldcall.dialogues import UserError
from goldcall.settings import Settings
from goldcall.tui.cli.main import cli
from support.stored import goldcall


def sections():
    """By title, the options that `--help` lists."""
    parts = (part.partition(":\n") for part in goldcall("--help").stdout.split("\n\n"))
    return {title: re.findall(r"^  (?:-h, )?(--[\w-]+)", body, re.MULTILINE) for title, _, body in parts}


def test_help_lists_each_option_once_and_a_suites_own_last():
    listed = {title: flags for title, flags in sections().items() if flags}
    assert sorted(flag for flags in listed.values() for flag in flags) == sorted(
        ["--help", *(each.opts[0] for each in cli.params)]
    )
    special = [title.startswith("Only for") for title in listed]
    assert special == sorted(special)
    assert max(map(len, listed.values())) <= 15


@pytest.mark.parametrize("suite", ["starter", "multiapi-style", "ctooleval-style"])
@pytest.mark.slow
def test_a_suite_refuses_each_option_that_help_gives_to_others(suite):
    flags = [
        flag for title, own in sections().items() if title.startswith("Only for") and suite not in title for flag in own
    ]
    flags += ["--simulator", "--cache-dir"] * (suite != "stabletoolbench")  # a user's own APIs share these
    assert len(flags) > 10
    for flag in flags:
        option = next(each for each in cli.params if each.opts[0] == flag)
        assert option.name in Settings().to_flat()
        value = [] if option.is_flag else [{"--offer": "groups", "--clock": "2025-01-01 09:00"}.get(flag, "1")]
        with pytest.raises(UserError, match=f"has no use for {flag}|{flag} needs --"):
            goldcall("--batch", "--model", "gold", "--suite", suite, flag, *value)
