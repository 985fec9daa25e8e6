"""The argument editor, and `compare` on each variant, against a model on a loopback server."""

import pytest

from goldcall.dialogues import UserError
from support.piloting import action, piloting
from support.server import Fail, Server
from support.stored import goldcall, goldcall_json

BIRD, PATH = "halden_vit_fieldguide_224", "uploads/raptor.png"
ONE = {"suite": "multiapi-style", "only": ("image-classification-03",)}


def is_editors(body):
    return "You have chosen to call" in body["messages"][-1]["content"]


def careless(second=None):
    """It drops the folder from the path. Asked again, it says `second`."""
    second = second or action(BIRD, image_path=PATH)
    return lambda body: second if is_editors(body) else action(BIRD, image_path="raptor.png")


def batch(server, run, *options, suite=("--suite", "multiapi-style", "--only", *ONE["only"])):
    return goldcall_json("--batch", "--model", "test", "--api-base", server.url, "--run", run, *suite, *options)


def value(summary, metric):
    return next(score["value"] for score in summary["scores"] if (score["group"], score["metric"]) == ("all", metric))


def test_the_editors_arguments_are_scored_paid_for_and_shown():
    with Server(careless()) as server:
        plain, edited = batch(server, "plain"), batch(server, "edited", "--edit-arguments")
        asked = server.requests[-1]["messages"][-1]["content"]
    assert (value(plain, "exact_arguments"), value(edited, "exact_arguments")) == (0, 1)
    assert edited["usage"]["output_tokens"] > 1.9 * plain["usage"]["output_tokens"]
    assert all(part in asked for part in ("My nephew swears", '{"image_path": "raptor.png"}'))
    assert "marlo_convnet" not in asked
    assert goldcall_json("show", "edited")["scores"] == edited["scores"]
    step = goldcall("show", "edited", "--step", "image-classification-03#1").stdout
    assert f"before [{BIRD}(image_path='raptor.png')]\nafter  [{BIRD}(image_path='{PATH}')]" in step
    result = goldcall_json("compare", "plain", "edited")
    assert result["settings"] == {"edit_arguments": [False, True]}
    assert [(item["step"], item["error_class"]) for item in result["mended"]] == [
        ("image-classification-03#1", "wrong_argument")
    ]


@pytest.mark.parametrize(
    "second",
    ["Final Answer: They are fine.", action("marlo_convnet_dishes", image_path=PATH), action(BIRD), "Action: {"],
)
def test_an_unusable_reply_keeps_the_first_call(second):
    with Server(careless(second)) as server:
        summary = batch(server, "run", "--edit-arguments")
    assert (value(summary, "function"), summary["errors"]) == (1, {"wrong_argument": 1})
    assert any("unusable" in note for note in summary["notes"])


def test_a_paid_first_answer_outlives_the_editors_failure():
    with Server(careless(Fail(400))) as server:
        assert not batch(server, "run", "--edit-arguments")["complete"]
        server.handler = careless()
        assert value(batch(server, "run", "--edit-arguments"), "exact_arguments") == 1
        assert [is_editors(body) for body in server.requests].count(False) == 1


@pytest.mark.parametrize("mode", ["teacher", "free"])
def test_on_any_suite_it_is_the_edited_call_that_runs(mode):
    def model(body):
        if "Observation" in body["messages"][-1]["content"]:
            return "Final Answer: Done."
        return action("Dictionary", keyword="petrichor" if is_editors(body) else "word")

    with Server(model) as server:
        summary = batch(server, "run", "--edit-arguments", "--mode", mode, suite=("--only", "word-meaning"))
        assert len(server.requests) == 3  # a reply is not edited
    assert value(summary, "accuracy") == 1


def test_the_papers_prompts_have_no_room_for_it():
    with pytest.raises(UserError, match="--format paper"):
        goldcall("--batch", "--model", "gold", "--format", "paper", "--edit-arguments")


@pytest.mark.parametrize(
    ("switch", "sign"), [("in_context", "sample_cat_breeds"), ("domain_descriptions", "fall into these domains")]
)
@pytest.mark.slow
def test_compare_shows_a_variants_effect(switch, sign):
    def model(body):
        return action(BIRD if sign in str(body["messages"]) else "orrin_spotter_trailcam", image_path=PATH)

    with Server(model) as server:
        batch(server, "plain")
        batch(server, "variant", f"--{switch.replace('_', '-')}")
    result = goldcall_json("compare", "plain", "variant")
    moved = {row["metric"] for row in result["differences"] if row["difference"]}
    assert (result["settings"], moved) == ({switch: [False, True]}, {"domain", "function", "accuracy"})
    assert "B's function score is 100.0 points above A's" in goldcall("compare", "plain", "variant").stdout


@pytest.mark.slow
async def test_the_tui_shows_the_levels_and_the_call_before_and_after():
    with Server(careless()) as server:
        async with piloting(server, size=(200, 40), edit_arguments=True, **ONE) as app:
            await app.enter("/step")
            shown = (f"before {BIRD}(image_path='raptor.png')", f"after  {BIRD}(image_path='{PATH}')", "function 1/1")
            assert [part for part in (*shown, "model-written") if part not in app.screen] == []
            assert app.statuses == ["right"]
            assert "No reply after" not in app.screen
