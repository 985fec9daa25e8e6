"""What the TUI shows."""

import msgspec
import pytest

from goldcall.dialogues import write_dialogue
from goldcall.tui.commands.table import COMMANDS
from support.piloting import ALARM, action, piloting, session_of
from support.server import Answer, Server, in_turn

HOSTILE = "[Api(a='1', b=2)] [/b] [note] \x1b[2J\x1b]0;x\x07 \x9b31m 2*3*4 你好 \ud800"


async def test_the_first_frame_has_the_gold_the_score_and_what_to_press():
    async with piloting() as app:
        for text in (
            "What does the word petrichor",
            "Score 0/1",
            "○ Dictionary(",
            "Enter steps",
            "f1 Help",
            "Quit",
        ):
            assert text in app.screen
        assert "scripted" in app.screen


@pytest.mark.slow
async def test_a_search_shows_its_ranked_hits_and_gold_is_ticked_off():
    async with piloting(only=("wake-for-the-ferry",), size=(120, 40)) as app:
        await app.press("ctrl+r")
        assert "1. AddAlarm" in app.screen
        assert "GetUserToken  for the token" in app.screen
        assert "✓ AddAlarm(" in app.screen
        assert "Score 3/3" in app.screen
        assert "✓ end state matches gold" in app.screen


async def test_a_wrong_step_shows_both_arguments_and_hiding_gold_hides_them():
    with Server(in_turn(action("Dictionary", keyword="petrol"))) as server:
        async with piloting(server) as app:
            await app.press("enter")
            assert "✗ wrong argument" in app.screen
            assert "≠ keyword" in app.screen
            assert any('"petrichor"' in row and '"petrol"' in row for row in app.screen.splitlines())
            assert "cost unknown" in app.screen
            await app.press("ctrl+g")
            assert not any(text in app.screen for text in ("gold has", "≠ keyword", "keyword='petrichor'"))
            assert "✗ wrong argument" in app.screen


async def test_an_argument_that_matches_is_told_from_one_that_is_identical():
    async with piloting() as app:
        await app.enter("/call Dictionary(keyword=' Petrichor')")
        assert (app.statuses, "≈ keyword" in app.screen) == (["right"], True)
        await app.enter("/retry")
        assert "= keyword" in app.screen


async def test_a_steps_causes_are_cached_and_a_flood_of_lines_is_cut():
    with Server(in_turn("a" + "\n" * 2000 + "b?")) as server:
        async with piloting(server) as app:
            await app.press("enter")
            assert app.session.likely_cause(0) is app.session.likely_cause(0) is not None
            assert "more characters" in app.screen


async def test_the_request_reply_apis_and_sandbox_are_one_key_away():
    async with piloting(only=(ALARM,), size=(120, 60)) as app:
        await app.press("ctrl+r", "up", "up", "f2")
        assert "Step 3, as sent to gold" in app.screen
        assert "Username maya, password sunflower42" in app.screen
        await app.press("right")
        assert "Action: AddAlarm" in app.screen
        assert "a call: AddAlarm(token=" in app.screen
        await app.press("right")
        assert "Sets an alarm for the user." in app.screen
        await app.press("right")
        assert [row for row in app.screen.splitlines() if "│ + " in row and "2025-06-13 04:45:00" in row]


@pytest.mark.slow
async def test_space_folds_the_selected_block():
    with Server(in_turn("Final Answer: first line\n" + "more\n" * 3 + "x" * 60 + "\nlast line")) as server:
        async with piloting(server) as app:
            await app.press("enter", "up")
            assert "last line" in app.screen
            await app.press("space")
            assert "last line" not in app.screen
            await app.press("space")
            assert "last line" in app.screen


@pytest.mark.slow
async def test_the_dialogue_picker_goes_by_level_api_text_and_last_verdict():
    with Server(in_turn("Final Answer: No idea.")) as server:
        async with piloting(server) as app:
            await app.press("enter")
            await app.press("ctrl+o", wait=False)
            await app.until("92 of 92")
            await app.enter("level-2 AddAlarm ferry")
            assert app.session.episode.dialogue.id == "wake-for-the-ferry"
            await app.enter("/open wrong Dictionary")
            assert app.session.episode.dialogue.id == "word-meaning"
            assert app.statuses == ["no_call"]


@pytest.mark.slow
async def test_models_formats_and_apis_have_pickers():
    async with piloting() as app:
        await app.press("f5", wait=False)
        await app.enter("brkt")
        assert app.session.agent.format.name == "bracket"
        await app.enter("/api", wait=False)
        await app.enter("qbalance")
        assert "QueryBalance" in app.screen
        await app.press("escape")
        assert app.app.focused.value == "/call QueryBalance("
        await app.press("f3", wait=False)
        await app.enter("openai/my-model")
        assert app.session.agent.model.name == "openai/my-model"


@pytest.mark.slow
async def test_help_and_the_palette_come_from_the_command_table():
    async with piloting(size=(140, 160)) as app:
        await app.press("f1")
        assert all(f"/{name} " in app.screen for name in COMMANDS)
        await app.press("escape", "ctrl+p", *"sandbox", wait=False)
        await app.until("Show what the step changed")
        assert [command.title for command in app.app.get_system_commands(app.app.screen)] == list(COMMANDS)


@pytest.mark.slow
async def test_the_theme_lasts():
    async with piloting() as app:
        await app.enter("/theme")
    async with piloting() as app:
        assert not app.app.current_theme.dark


@pytest.mark.parametrize("size", [(50, 24), (80, 24), (200, 50)])
@pytest.mark.slow
async def test_gold_and_score_stay_in_view(size):
    async with piloting(groups=("level-3",), size=size) as app:
        await app.press("ctrl+r")
        count = len(app.session.episode.dialogue.calls)
        assert f"Score {count}/{count}" in app.screen
        assert "Gold calls" in app.screen


@pytest.mark.slow
async def test_untrusted_text_stays_text_in_every_pane(tmp_path):
    source = session_of().suite.dialogues[0]
    turns = (type(source.turns[0])(HOSTILE), *source.turns[1:])
    path = tmp_path / "[b]odd.yaml"
    write_dialogue(path, msgspec.structs.replace(source, id="[/b]\x1b[2J", turns=turns, group="[red]"), "test")
    answers = (Answer(action("Dictionary", keyword=HOSTILE), reasoning=HOSTILE[:-1]), f"Final Answer: {HOSTILE}")
    with Server(in_turn(*answers)) as server:
        async with piloting(server, size=(170, 60), suite=str(path)) as app:

            def check(shown="[Api(a='1', b=2)] [/b] [note] ␛[2J"):
                assert shown in app.screen
                assert not {"\x1b", "\x07", "\x9b", "\ud800"} & set(app.screen)

            await app.press("ctrl+r")
            assert len(app.statuses) == 2
            check("2*3*4 你好")
            assert "✗ [/b]␛[2J" in app.screen  # the list of dialogues
            await app.enter("/select 1")
            await app.press("tab", "tab", "tab", "z")
            check("[/b] [note]")
            assert "[/b]␛[2J" in app.screen.splitlines()[0]
            await app.press("escape", "escape", "f2")
            check()
            await app.press("right")
            check()
            await app.press("escape", "ctrl+t")
            await app.enter("/format json")
            await app.press("ctrl+t", "ctrl+b")
            check("[Api(a='1', b=2)] [/b]")
            await app.press("escape")
            await app.enter(f"/bookmark {HOSTILE}")
            for opener in ("/open", "/bookmarks", "/template", "/edit user"):
                await app.enter(opener, wait=False)
                await app.until("[Api(a='1', b=2)]")
                check()
                await app.press("escape")
            await app.enter(f"/open zzz{HOSTILE}")
            check()
            await app.enter("/open ", wait=False)
            await app.until("[/b]␛[2J")
            await app.press("escape")
