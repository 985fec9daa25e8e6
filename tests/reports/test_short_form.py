"""The summary as people read it."""

from support.stored import NO_ANSWER, store_run


def test_it_opens_with_the_answer_and_keeps_what_bears_on_trust(goldcall):
    only = ("word-meaning", "play-a-song", "find-a-calculator")
    store_run("r", {"word-meaning#1": "No.", "play-a-song#1": NO_ANSWER}, only=only, format="react")
    short, whole = goldcall("show", "r").out, goldcall("show", "r", "--all").out
    title, headline, causes, closing, _ = short.split("\n\n")
    assert "INCOMPLETE" in title
    assert headline.startswith("Accuracy: 75.00% of 4, 95% interval ")
    assert "level-2 100.00%" in headline.splitlines()[1]
    assert causes.startswith("Causes of 1 wrong step\n") and "word-meaning#1" in causes
    assert "1 got no answer" in closing
    assert ("By API" in short, "By API" in whole, "fabrication" in whole) == (False, True, False)


def test_a_hallucinated_result_is_in_the_short_form(goldcall):
    reply = 'Action: Dictionary\nAction Input: {"keyword": "x"}\nObservation: {"meaning": "y"}\nFinal Answer: y'
    store_run("r", {"word-meaning#1": reply}, only=("word-meaning",), format="react")
    assert "Hallucinated tool results (fabrication): 100.00%" in goldcall("show", "r").out


def test_a_run_that_asked_nothing_says_so(goldcall):
    command = ("--batch", "--model", "gold", "--only", "word-meaning", "--run", "r")
    assert "NOT A NEW RESULT" not in goldcall(*command).out
    assert goldcall(*command).out.split("\n\n")[1].startswith("NOT A NEW RESULT")
    again, longer = goldcall(*command, "--json").json, goldcall(*command, "--json", "--repeats", 2).json
    assert [(each["reused"], each["all_reused"]) for each in (again, longer)] == [(2, True), (2, False)]
