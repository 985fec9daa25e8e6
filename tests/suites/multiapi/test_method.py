"""MultiAPI's method on the bundled suite and the public catalogue: gold, wrong models, groups and variants."""

import json
from collections import Counter

import pytest
from msgspec.structs import replace

from goldcall.agent import BUILT_IN
from goldcall.dialogues import SEARCH, Call, Episode, ToolCalls, UserError
from goldcall.selection import open_suite
from goldcall.step import observe
from goldcall.suites.multiapi.catalogue import DOMAIN_DESCRIPTIONS
from support import make_settings, shared
from support.scripted import agent_for, format_named, means, play_out, run, suite_named
from support.stored import goldcall, goldcall_json, store_run

LEVELS = ("invocation", "domain", "function", "exact_arguments", "concept_rouge_l")
CONCEPTS = ("prompt", "negative_prompt", "question", "text", "labels")


def style(**settings):
    return open_suite(make_settings(suite="multiapi-style", **settings))


def scores(summary, group="all"):
    return {score["metric"]: score["value"] for score in summary["scores"] if score["group"] == group}


def test_the_bundled_suite_is_whole():
    suite, sequences = style(), style(sequences=True).dialogues
    domains, apis = suite.dataset.domains["catalogue"], suite.dataset.toolsets["catalogue"].apis
    assert (len(domains), len(suite.dialogues), len(sequences)) == (50, 150, 30)
    assert set(domains.values()) == set(suite.dataset.groups) == set(DOMAIN_DESCRIPTIONS)
    assert Counter(dialogue.calls[0].name for dialogue in suite.dialogues) == dict.fromkeys(domains, 3)
    for dialogue in (*suite.dialogues, *sequences):
        for call in dialogue.calls:
            schema = apis[call.name].tool.parameters
            assert set(schema["required"]) <= set(call.arguments) <= set(schema["properties"])
            assert all(value in dialogue.turns[0].text for key, value in call.arguments.items() if "path" in key)


@pytest.mark.parametrize(
    "format", [BUILT_IN[0], *(pytest.param(name, marks=pytest.mark.slow) for name in BUILT_IN[1:])]
)
@pytest.mark.parametrize("mode", [pytest.param("teacher", marks=pytest.mark.slow), "free"])
async def test_gold_gets_a_perfect_score_on_the_sequences_with_every_variant_on(format, mode):
    switches = dict.fromkeys(["sequences", "in_context", "domain_descriptions", "edit_arguments"], True)
    settings = make_settings(suite="multiapi-style", model="gold", format=format, mode=mode, **switches)
    suite = open_suite(settings)
    agent = agent_for(settings, suite)
    episodes = [await play_out(Episode(dialogue, mode), agent, suite) for dialogue in suite.dialogues]
    sample_scores = [score for episode in episodes for score in suite.scorer.task_scores(episode, agent.format)]
    assert set(means(sample_scores).values()) == {1}
    assert Counter(score.groups[1] for score in sample_scores if score.metric == "function") == {
        "step-1": 30,
        "step-2": 30,
    }
    attempts = [attempt for episode in episodes for attempt in episode.attempts]
    assert [(attempt.turn.results[0].error, attempt.edit.used) for attempt in attempts] == [(None, True)] * 60


def another(call, same_domain):
    domains = suite_named("multiapi-style").dataset.domains["catalogue"]
    others = (name for name in domains if name != call.name and (domains[name] == domains[call.name]) == same_domain)
    return replace(call, name=next(others))


def spoilt(call, concepts):
    chosen = [key for key in call.arguments if (key in CONCEPTS) == concepts]
    return replace(call, arguments=call.arguments | dict.fromkeys(chosen, "zzz"))


WRONG_MODELS = {
    "no_call": (lambda call: "I cannot see pictures.", (0, 0, 0, 0, 0)),
    "bad_format": (lambda call: f"[{call.name}(image_path='", (0, 0, 0, 0, 0)),
    "invented_api": (lambda call: replace(call, name="see"), (1, 0, 0, 1, 1)),
    "wrong_domain": (lambda call: another(call, same_domain=False), (1, 0, 0, 1, 1)),
    "wrong_function": (lambda call: another(call, same_domain=True), (1, 1, 0, 1, 1)),
    "missing_argument": (lambda call: replace(call, arguments={}), (1, 1, 1, 0, 0)),
    "wrong_argument": (lambda call: spoilt(call, concepts=False), (1, 1, 1, 0, 1)),
    None: (lambda call: spoilt(call, concepts=True), (1, 1, 1, 1, 0)),
}


@pytest.mark.parametrize("mode", ["teacher", pytest.param("free", marks=pytest.mark.slow)])
@pytest.mark.parametrize("error_class", WRONG_MODELS)
def test_a_wrong_model_fails_at_its_level_and_no_earlier(error_class, mode):
    spoil, expected = WRONG_MODELS[error_class]

    def answer(place, gold):
        answer = spoil(gold.calls[0])
        return ToolCalls((answer,)) if isinstance(answer, Call) else answer

    store_run("run", answer, suite="multiapi-style", mode=mode, limit=9)
    summary = goldcall_json("show", "run")
    assert tuple(scores(summary)[level] for level in LEVELS) == expected
    assert summary["errors"] == ({error_class: 9} if error_class else {})
    assert summary["steps"]["total"] == 9  # one request a prompt, free-running too


def test_only_a_replys_first_call_is_scored():
    suite = style(only=("image-classification-03",))
    calls = "[marlo_convnet_dishes(image_path='x')] [halden_vit_fieldguide_224(image_path='uploads/raptor.png')]"
    for mode in ("teacher", "free"):
        assert means(suite.scorer.task_scores(run(suite, calls, mode=mode), None))["function"] == 0


def test_groups_are_seeded_near_equal_and_hold_gold():
    def groups(**settings):
        dialogues = style(**settings).dialogues
        assert all(
            dialogue.calls[0].name in dialogue.tools and list(dialogue.tools) == sorted(dialogue.tools)
            for dialogue in dialogues
        )
        return {dialogue.tools for dialogue in dialogues}

    assert [len(group) for group in groups()] == [25, 25]
    assert groups() == groups(seed=0) != groups(seed=1)
    assert groups(limit=3) <= groups()
    small = groups(group_size=8)
    assert (sorted(map(len, small)), len(set().union(*small))) == ([7] * 6 + [8], 50)
    assert all(len(dialogue.tools) == 25 for dialogue in style(sequences=True).dialogues)


def test_search_over_the_whole_catalogue():
    only = ("--suite", "multiapi-style", "--offer", "search", "--limit", 9)
    summary = goldcall_json("--batch", "--model", "gold", *only)
    assert (summary["mode"], scores(summary)["function"], summary["steps"]["total"]) == ("free", 1, 18)
    suite = style(offer="search", only=("image-classification-03",))
    episode = run(suite, "[ToolSearcher(keywords='bird species')]", "[halden_vit_leafcheck_224(image_path='x')]")
    assert [tool.name for tool in observe(replace(episode, attempts=()), suite).tools] == [SEARCH]
    assert [attempt.verdict.error_class for attempt in episode.attempts] == [None, "wrong_function"]
    assert [means(suite.scorer.task_scores(episode, None))[level] for level in LEVELS[:4]] == [1, 1, 0, 0]


def test_the_retriever_can_be_scored_on_the_prompts():
    found = goldcall_json("search", "--suite", "multiapi-style", "--evaluate")["scores"]
    assert next(score["n"] for score in found if (score["group"], score["metric"]) == ("all", "hit@5")) == 150


@pytest.mark.parametrize("mode", ["teacher", "free"])
def test_a_sequence_is_scored_per_step_and_a_missing_second_call_fails_every_level(mode):
    store_run("run", {"sequence-01#2": "Done."}, suite="multiapi-style", sequences=True, mode=mode, only=("*-0[12]",))
    summary = goldcall_json("show", "run")
    assert [scores(summary, "step-1")[level] for level in LEVELS[:4]] == [1] * 4
    assert [scores(summary, "step-2")[level] for level in LEVELS[:4]] == [0.5] * 4
    assert scores(summary)["dialogue_accuracy"] == 0.5


def test_the_first_call_of_a_sequence_gets_a_stub_that_names_its_output():
    suite = style(sequences=True, only=("sequence-01",))
    episode = run(suite, "[sorrel_mend_deblur(image_path='hide/blurry.jpg', output_path='mine.jpg')]")
    assert '{"status": "done", "output_path": "mine.jpg"}' in episode.attempts[1].request.messages[-1]["content"]


@pytest.mark.parametrize("format", BUILT_IN)
def test_a_variant_changes_the_prompt_and_none_says_that_a_call_is_due(format):
    def prompt(mode="teacher", **switches):
        suite = style(limit=1, **switches)
        return json.dumps(format_named(format).request(observe(Episode(suite.dialogues[0], mode), suite)).messages)

    guide, sample = DOMAIN_DESCRIPTIONS["segmentation"].split("'")[0], "sample_cat_breeds"
    shown = [
        (guide in text, sample in text)
        for text in (prompt(), prompt(domain_descriptions=True), prompt(in_context=True))
    ]
    assert shown == [(False, False), (True, False), (False, True)]
    assert prompt() == prompt("free")


@pytest.mark.slow
def test_the_public_catalogue_runs_on_apibench_prompts_and_says_so():
    data = shared("data/multiapi")
    summary = goldcall_json("--batch", "--suite", "multiapi", "--data", data, "--model", "gold", "--run", "run")
    assert (summary["material"], summary["steps"]["total"]) == ("stand-in prompts", 204)
    assert [scores(summary)[level] for level in LEVELS] == [1, 1, 1, None, None]
    assert not any("pinned" in note for note in summary["notes"])
    assert "multiapi (stand-in prompts)" in goldcall("export", "run").stdout.replace("\\", "")
    suite = suite_named("multiapi")
    assert (len(suite.dataset.domains["catalogue"]), suite.dataset.groups) == (223, sorted(DOMAIN_DESCRIPTIONS))
    assert {len(dialogue.tools) for dialogue in suite.dialogues} == {24, 25}
    assert "placeholder" in observe(Episode(suite.dialogues[0], "teacher"), suite).guidance


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"suite": "multiapi"}, "goldcall data fetch multiapi"),
        ({"suite": "multiapi", "data": "."}, "not MultiAPI's folder"),
        ({"data": "."}, "takes no --data"),
        ({"offer": "search", "search": "off"}, "needs API Search"),
        ({"offer": "search", "group_size": 5}, "makes no groups"),
        ({"similarity_model": "x"}, "needs --similarity"),
        ({"method": "multiapi"}, "has its own method"),
        ({"suite": "starter", "method": "multi"}, "no method called multi"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        open_suite(make_settings(**{"suite": "multiapi-style"} | settings))
