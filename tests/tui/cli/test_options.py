"""`--help`, and options that a suite has no use for."""

import re

import pytest

from goldcall.dialogues import UserError
from goldcall.settings import Settings
from goldcall.suites import benchmarks
from goldcall.tui.cli.main import cli
from support.stored import goldcall


def sections(*arguments):
    """By title, the options that help lists."""
    parts = (part.partition(":\n") for part in goldcall(*arguments or ["--help-all"]).stdout.split("\n\n"))
    return {title: re.findall(r"^  (?:-h, )?(--[\w-]+)", body, re.MULTILINE) for title, _, body in parts}


def test_help_lists_each_option_once_and_a_suites_own_last():
    listed = {title: flags for title, flags in sections().items() if flags}
    assert sorted(flag for flags in listed.values() for flag in flags) == sorted(
        ["--help", *(each.opts[0] for each in cli.params)]
    )
    special = [title.startswith("Only for") for title in listed]
    assert special == sorted(special)
    assert max(map(len, listed.values())) <= 15
    assert "Only for " not in listed


def test_the_short_help_fits_two_screens_and_points_to_the_rest():
    assert len(goldcall("--help").stdout.splitlines()) <= 64
    listed = {flag for flags in sections("--help").values() for flag in flags}
    assert {"--help-all", "--batch", "--suite", "--apis", "--model", "--api-base", "--run"} <= listed
    assert not {"--rounds", "--offer", "--retrieve", "--strategy"} & listed


@pytest.mark.parametrize("name", benchmarks())
def test_a_benchmarks_options_appear_with_its_suite(name):
    own = [flag for title, flags in sections().items() if name in re.split(",? ", title) for flag in flags]
    for arguments in (["--suite", name, "--help"], ["-h", f"--suite={name}"]):
        assert {*own} <= {*sections(*arguments).get(f"For {name}", ())}


def test_shared_options_and_a_methods_appear_too():
    listed = sections("--suite", "stabletoolbench", "--help")
    assert {"--rounds", "--simulator", "--simulator-api-base", "--seed"} <= {*listed["For stabletoolbench"]}
    assert "For multiapi" not in listed
    assert sections("--method", "ctooleval", "--help")["For ctooleval-style"].count("--retrieve") == 1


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
