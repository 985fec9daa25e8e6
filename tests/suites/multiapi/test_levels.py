"""The four levels, on cases worked out on paper."""

import pytest

from goldcall.apis import CosineSimilarity
from goldcall.dialogues import Call
from goldcall.suites.multiapi.levels import is_exact_match, score_concept, score_levels
from support.stored import goldcall, goldcall_json, store_run

DOMAINS = {"draw": "making", "paint": "making", "tag": "naming"}
FOX = "a red fox asleep on a mossy log"
GOLD = Call("draw", {"prompt": FOX, "output_path": "fox.png"})


@pytest.mark.parametrize(
    ("name", "levels"),
    [("draw", (1, 1, 1)), ("paint", (1, 1, 0)), ("tag", (1, 0, 0)), ("Draw", (1, 0, 0)), (None, (0, 0, 0))],
)
def test_the_first_three_levels(name, levels):
    assert score_levels(GOLD, name and Call(name, GOLD.arguments), DOMAINS)[:3] == levels


def test_rouge_worked_by_hand():
    """Gold has 8 words and 7 pairs, the answer 6 and 5. They share 6 words, 2 pairs, and `red fox on a log`."""
    assert score_concept(FOX, "Red fox on a log, asleep") == pytest.approx(
        {"concept_rouge_1": 2 * 6 / (8 + 6), "concept_rouge_2": 2 * 2 / (7 + 5), "concept_rouge_l": 2 * 5 / (8 + 6)}
    )


@pytest.mark.parametrize(
    ("gold", "given", "rouge_1"),
    [
        (["pine forest", "farmland"], "pine forest, farmland", 1),
        (["pine forest", "farmland"], ["farmland"], 2 * 1 / (3 + 1)),
        ("running dogs", "run dog", 0),  # no stemming
        ("红色的狐狸", "狐狸", 2 * 2 / (5 + 2)),
        (FOX, None, 0),
    ],
)
def test_what_counts_as_a_word(gold, given, rouge_1):
    assert score_concept(gold, given)["concept_rouge_1"] == pytest.approx(rouge_1)


def test_one_word_has_no_rouge_2():
    assert score_concept(["teacup"], ["teacup"]) == {"concept_rouge_1": 1, "concept_rouge_l": 1}


@pytest.mark.parametrize(
    ("gold", "given", "same"),
    [
        ("a/b.png", " a/b.png\n", True),
        ("a/b.png", "a/B.png", False),
        ("a/b.png", "./a/b.png", False),
        (0.6, "0.60", True),
        ("3", 3.0, True),
        (3, 4, False),
        ("007", 7, False),
        (True, "true", True),
        (True, 1, False),
        (False, None, False),
        ([1, "x"], "[1.0, 'x']", True),
        ([1, 2], [2, 1], False),
    ],
)
def test_exact_arguments_go_by_value(gold, given, same):
    assert is_exact_match(gold, given) is same


def test_arguments_are_matched_by_name_whatever_the_function_and_extra_ones_are_ignored():
    levels = score_levels(GOLD, Call("tag", {"output_path": "fox.png", "top_k": 3}), DOMAINS, similarity=lambda *_: 0.9)
    assert {argument.name: set(argument.scores.values()) for argument in levels.arguments} == {
        "prompt": {0},
        "output_path": {1},
    }


def test_cosine_is_absent_without_a_model_and_never_below_zero():
    assert "concept_cosine" not in score_concept(FOX, FOX)
    assert score_concept(FOX, "tax law", lambda *_: -0.2)["concept_cosine"] == 0


def test_a_runs_scores_worked_by_hand():
    """Five prompts with 2, 2, 1, 1 and 2 gold arguments, of which two are concepts."""
    answers = {
        "text-to-image-03#1": "[brisa_dream_photoreal(prompt='Red fox on a log, asleep', output_path='fox.jpg')]",
        "text-to-image-07#1": "[brisa_dream_anime(output_path='sprites/knight.png')]",
        "image-classification-01#1": "[orrin_spotter_trailcam(image_path='garden/feeder_0412.jpg')]",
        "image-classification-03#1": "It is a buzzard.",
    }
    only = (*(place.removesuffix("#1") for place in answers), "depth-estimation-01")
    store_run("run", answers, suite="multiapi-style", only=only)
    summary = goldcall_json("show", "run")
    scores = {(score["group"], score["metric"]): (score["value"], score["n"]) for score in summary["scores"]}
    expected = {
        ("all", "invocation"): (4 / 5, 5),
        ("all", "domain"): (3 / 5, 5),
        ("all", "function"): (2 / 5, 5),
        ("all", "accuracy"): (1 / 5, 5),
        ("all", "exact_arguments"): (4 / 6, 6),
        ("all", "exact_arguments_if_right"): (2 / 3, 3),
        ("all", "concept_rouge_1"): (12 / 14 / 2, 2),
        ("all", "concept_rouge_2"): (4 / 12 / 2, 2),
        ("all", "concept_rouge_l"): (10 / 14 / 2, 2),
        ("all", "concept_rouge_l_if_right"): (10 / 14, 1),
        ("text-to-image", "function"): (1 / 2, 2),
        ("image-classification", "invocation"): (1 / 2, 2),
    }
    assert {key: scores[key] for key in expected} == {key: pytest.approx(v, abs=1e-6) for key, v in expected.items()}
    assert scores["all", "concept_cosine"] == scores["depth-estimation", "concept_rouge_1"] == (None, 0)
    assert list(summary["tables"].values()) == [
        {
            "depth-estimation": {"depth-estimation": 1},
            "image-classification": {"no call": 1, "object-detection": 1},
            "text-to-image": {"text-to-image": 2},
        }
    ]


def test_without_the_extra_cosine_is_not_available(monkeypatch):
    monkeypatch.setattr(CosineSimilarity, "installed", staticmethod(lambda: False))
    options = ("--suite", "multiapi-style", "--model", "gold", "--limit", 9, "--similarity", "--all")
    said = goldcall("--batch", *options).stdout
    assert next(line for line in said.splitlines() if " concept_cosine " in line).split()[2:4] == ["not", "available"]
    assert "needs the embeddings extra, which is not installed" in said


@pytest.mark.slow
def test_cosine_is_that_of_the_real_models_mean_pooled_vectors():
    transformers = pytest.importorskip("transformers", reason="needs the embeddings extra")
    name, said = "sentence-transformers/all-MiniLM-L6-v2", "sleeping vixen lying atop moss-covered timber"
    tokenizer, model = transformers.AutoTokenizer.from_pretrained(name), transformers.AutoModel.from_pretrained(name)
    one, other = (model(**tokenizer(text, return_tensors="pt"))[0][0].mean(0).detach() for text in (FOX, said))
    answer = f"[brisa_dream_photoreal(prompt='{said}', output_path='covers/fox.jpg')]"
    store_run(
        "run", {"text-to-image-03#1": answer}, suite="multiapi-style", only=("text-to-image-03",), similarity=True
    )
    scores = {score["metric"]: score["value"] for score in goldcall_json("show", "run")["scores"] if score["n"]}
    assert scores["concept_cosine"] == pytest.approx(float(one @ other / one.norm() / other.norm()), abs=1e-4)
    assert scores["concept_rouge_1"] == 0
    assert scores["concept_cosine"] > 0.4 > CosineSimilarity()(FOX, "quarterly tax return")
