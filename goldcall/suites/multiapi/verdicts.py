"""A call's levels in words. Its class names the first level that it fails."""

from collections.abc import Mapping, Sequence

from goldcall.dialogues import Call, Difference, Verdict

from ...scoring.calls import short_repr, truncate
from .levels import COSINE, EXACT, Argument, Levels

LEVELS = ("invocation", "domain", "function")
_MEASURES = {"concept_rouge_1": "ROUGE-1", "concept_rouge_2": "ROUGE-2", "concept_rouge_l": "ROUGE-L", COSINE: "cosine"}


def verdict_on(gold: Call, call: Call, levels: Levels, domains: Mapping[str, str]) -> Verdict:
    due = f"gold calls {gold.name} ({domains[gold.name]})"
    if call.name not in domains:
        return Verdict("wrong", f"There is no function called {truncate(call.name)}; {due}.", "invented_api")
    if not levels.domain:
        return Verdict("wrong", f"Called {call.name} ({domains[call.name]}) where {due}.", "wrong_domain")
    if not levels.function:
        return Verdict("wrong", f"The domain is right, but it called {call.name} where {due}.", "wrong_function")
    if not levels.arguments:
        return Verdict("right", "The function is gold's. There are no gold arguments to compare.")
    failing = [each for each in levels.arguments if each.fails]
    reworded = [each for each in levels.arguments if not each.fails and min(each.scores.values()) < 1]
    differences = tuple(
        Difference(each.name, "missing" if each.given is None else "different", each.gold, each.given)
        for each in (*failing, *reworded)
    )
    details = "; ".join(map(_in_words, (*failing, *reworded)))
    if failing:
        error_class = "missing_argument" if any(each.given is None for each in failing) else "wrong_argument"
        return Verdict("wrong", f"The function is right, but {details}.", error_class, differences)
    if reworded:
        return Verdict("right", f"The function and any exact arguments are gold's; {details}.", None, differences)
    return Verdict("right", "The function and its arguments are gold's.")


def levels_passed(graded: Sequence[Levels]) -> Verdict:
    """How many of an episode's calls pass each level, and how many of their arguments stand."""
    marks = {level: [getattr(each, level) for each in graded] for level in LEVELS}
    marks["arguments"] = [not argument.fails for each in graded for argument in each.arguments]
    counts = ", ".join(f"{level} {sum(passed)}/{len(passed)}" for level, passed in marks.items() if passed)
    return Verdict("right" if all(each.right for each in graded) else "wrong", counts)


def _in_words(argument: Argument) -> str:
    if argument.given is None:
        return f"{argument.name} is missing"
    if EXACT in argument.scores:
        return f"{argument.name} is {short_repr(argument.given)} where gold has {short_repr(argument.gold)}"
    scores = (
        f"{name} {argument.scores[metric]:.2f}" for metric, name in _MEASURES.items() if metric in argument.scores
    )
    return f"{argument.name} scores {', '.join(scores)}"
