"""`--method multiapi`, and `method: multiapi` in a file."""

from pathlib import Path

import pytest

from goldcall.dialogues import Episode, UserError
from goldcall.selection import open_suite
from goldcall.settings import Settings
from goldcall.step import observe
from support.scripted import format_named, means, run
from support.stored import goldcall_json, store_run

SUM = """
- id: sum
  tools: [Calculator, GetToday, Wiki]
  expects: {domains: {Calculator: facts, GetToday: facts}}
  turns: [{user: What is 2+3?}, {call: Calculator, arguments: {formula: 2+3}}, {say: It is five.}]
"""
FOX = """
- id: fox
  world: multiapi-style/catalogue
  expects: {concepts: [output_path]}
  turns: [{user: Draw a fox.}, {call: brisa_dream_anime, arguments: {prompt: a fox, output_path: my red fox}}]
- id: hello
  world: multiapi-style/catalogue
  turns: [{user: Hello!}, {say: Hello.}]
"""


def write(dialogues, head=""):
    Path("own.yaml").write_text(f"version: 1\n{head}\ndialogues:{dialogues}", encoding="utf-8")
    return "own.yaml"


def shown(answers, **settings):
    store_run("run", answers, **settings)
    return overall(goldcall_json("show", "run"))


def overall(summary):
    return {score["metric"]: score["value"] for score in summary["scores"] if score["group"] == "all"}


@pytest.mark.parametrize("mode", ["teacher", "free"])
@pytest.mark.slow
def test_gold_gets_a_perfect_score_on_the_starter_under_this_method(mode):
    summary = goldcall_json("--batch", "--model", "gold", "--method", "multiapi", "--mode", mode)
    assert (summary["metric"], summary["material"], summary["errors"]) == ("function", "MultiAPI's method", {})
    assert {value for name, value in overall(summary).items() if name not in ("fabrication", "concept_cosine")} == {1}


@pytest.mark.parametrize(("answer", "domain"), [("[GetToday()]", 1), ("[Wiki(keyword='5')]", 0)])
def test_a_file_names_domains_and_the_rest_go_by_their_pack(answer, domain):
    scores = shown({"sum#1": answer, "sum#2": "Five."}, suite=write(SUM), method="multiapi")
    assert (scores["invocation"], scores["domain"], scores["function"], scores["rouge_l"]) == (1, domain, 0, 0.5)


def test_a_files_own_list_of_apis_is_kept_unless_it_leaves_no_choice():
    listed, bare, _ = open_suite(Settings(suite=write(SUM + FOX, "method: multiapi"))).dialogues
    assert (listed.tools, len(bare.tools)) == (("Calculator", "GetToday", "Wiki"), 25)


def test_a_dialogue_can_say_which_arguments_are_concepts():
    answers = {"fox#1": "[brisa_dream_anime(prompt='one fox', output_path='fox')]"}
    scores = shown(answers, suite=write(FOX, "method: multiapi"))
    assert (scores["exact_arguments"], scores["concept_rouge_1"]) == (0, 0.5)


def test_a_prompt_that_expects_no_call_counts_towards_invocation_alone():
    summary = goldcall_json("--batch", "--model", "gold", "--mode", "free", "--suite", write(FOX, "method: multiapi"))
    counts = {score["metric"]: (score["value"], score["n"]) for score in summary["scores"] if score["group"] == "all"}
    assert (counts["invocation"], counts["function"]) == ((1, 2), (1, 1))


@pytest.mark.parametrize(("answer", "passes"), [("Hello.", 1), ("[a(", 0), ("[brisa_dream_anime()]" * 33, 0)])
def test_a_call_that_cannot_be_read_does_not_pass_for_none(answer, passes):
    suite = open_suite(Settings(suite=write(FOX, "method: multiapi"), mode="free", only=("hello",)))
    assert means(suite.scorer.task_scores(run(suite, answer), format_named("bracket"))) == {"invocation": passes}


def test_dialogues_that_a_model_wrote_say_so_under_this_method_too():
    path = write(SUM, "method: multiapi\norigin: model-written")
    assert open_suite(Settings(suite=path)).info.provenance == "model-written, MultiAPI's method"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("Calculator: facts", "Calculater: facts", "Did you mean Calculator"), ("domains", "domain", "expects takes")],
)
def test_a_mistake_in_expects_is_named(old, new, message):
    with pytest.raises(UserError, match=f"own.yaml.*sum: .*{message}"):
        open_suite(Settings(suite=write(SUM.replace(old, new)), method="multiapi"))


def test_a_system_message_is_kept_and_alternatives_that_do_not_count_are_named():
    lax = SUM.replace("arguments: {formula: 2+3}", "arguments: {formula: 2+3}, optional: [formula]")
    suite = open_suite(Settings(suite=write(lax + "  system: Be brief.\n", "method: multiapi")))
    assert "Be brief." in observe(Episode(suite.dialogues[0], "teacher"), suite).guidance
    assert any("do not count" in note for note in suite.info.notes_for())
