"""Whole runs: the virtual server as a sandbox, the judge, and what each scores."""

import asyncio
import json
from pathlib import Path

import pytest

from goldcall.agent import LocalModel
from goldcall.dialogues import Reply, UserError
from goldcall.runs.stored import StoredRun
from goldcall.scoring.judge import read_choice
from goldcall.suites.stabletoolbench.queries import GROUPS
from goldcall.suites.stabletoolbench.solutions import read_converted
from support import shared
from support.piloting import action
from support.server import Answer, ToolCall, in_turn
from support.tiny_llama import tiny_llama
from support.toolbench import FORECAST, GIVE_UP, TIDES, Cast, answer, scores, text_of, town, write_queries


async def test_with_no_judge_a_repeat_asks_the_simulator_nothing_and_reads_the_same():
    write_queries(3)
    with Cast() as cast:
        first, second = await cast.run("first"), await cast.run("second")
    assert cast.asked == {"agent": 12, "sim": 3}
    assert cast.sent_to("agent")[:6] == cast.sent_to("agent")[6:]
    assert "End by calling Finish" in cast.requests[0]["messages"][0]["content"]
    assert scores(first) == {"finished": 1, "relevant_apis": 1, "cache_hit_rate": 0}
    assert (scores(second)["cache_hit_rate"], second.tables["origins"]) == (1, {"results": {"cache": 3}})


async def test_a_downloaded_cache_and_tools_folder_work_as_they_are():
    sample = shared("conformance/stabletoolbench/sample_server")
    file = sample / "tool_response_cache/Data/keyword_analysis_for_Data/querykeywords.json"
    [(key, reply)] = json.loads(file.read_text(encoding="utf-8")).items()
    arguments = json.loads(key.replace("'", '"'))
    calls = [ToolCall("querykeywords_for_keyword_analysis", given) for given in (arguments, {"q": "never asked"})]
    finish = ToolCall("Finish", {"return_type": "give_answer", "final_answer": "Here."})
    with Cast(agent=in_turn(Answer(calls=calls), Answer(calls=[finish]))) as cast:
        folders = {"cache_dir": str(sample / "tool_response_cache"), "tools_dir": str(sample / "tools")}
        data = str(shared("data/stabletoolbench/solvable_queries_example"))
        summary = await cast.run(data=data, only=("1073",), simulator=None, format="native", **folders)
    hit, miss = (message["content"] for message in cast.requests[1]["messages"][-2:])
    assert (json.loads(hit), "no simulator" in miss) == (reply, True)
    assert summary.tables["origins"] == {"results": {"cache": 1, "miss": 1}}


async def test_the_agent_is_told_what_the_tools_folder_says_of_a_service():
    write_queries(1)
    Path("tools/Weather").mkdir(parents=True)
    about = {"tool_description": "Looks up. " + "x" * 600, "api_list": [{"name": "Forecast"}]}
    Path("tools/Weather/sky_watch.json").write_text(json.dumps(about), encoding="utf-8")
    with Cast() as cast:
        await cast.run(tools_dir="tools")
    assert cast.requests[0]["messages"][0]["content"].rstrip().endswith("About Sky Watch: Looks up. " + "x" * 502)


async def test_apis_that_are_down_fail_unless_they_are_simulated():
    write_queries(1)
    with Cast(agent=lambda body: answer() if "error" in text_of(body) else action(FORECAST, city="a")) as cast:
        await cast.run("filled")
        failing, simulated = await cast.run("a", down=1.0, simulator=None), await cast.run("b", down=1.0)
    assert [summary.tables["origins"]["results"] for summary in (failing, simulated)] == [{"down": 1}, {"simulator": 1}]


async def test_open_domain_gives_what_search_finds():
    file = Path(write_queries(1), "test_instruction/G1_tool.json")
    [row] = json.loads(file.read_text(encoding="utf-8"))
    own, other = ({"category_name": "News", "tool_name": "Radio", "api_name": name} for name in ("Jokes", "Forecast"))
    second = {"query_id": 2, "query": "Anything.", "api_list": [other]}
    file.write_text(json.dumps([row | {"api_list": [*row["api_list"], own]}, second]), encoding="utf-8")
    with Cast() as cast:
        summary = await cast.run(open_domain=True, only=("1",))
    offered = [name in text_of(cast.requests[0]) for name in (FORECAST, "forecast_for_radio", "jokes_for_radio")]
    assert (offered, scores(summary)["relevant_apis"]) == ([True, True, False], 1)


async def test_labels_rounds_and_the_mean_of_the_groups():
    write_queries(5)
    verdicts = {
        "1": in_turn("Verdict: Solved"),
        "2": in_turn("Verdict: Solved", "Verdict: Unsolved"),
        "3": in_turn("Verdict: Unsure", "Verdict: Unsure", "Verdict: Unsure", "Verdict: Solved", "Verdict: Solved"),
        "4": in_turn("I would rather not say."),
    }
    with Cast(
        agent=lambda body: GIVE_UP if town(body) == "5" else answer(), judge=lambda body: verdicts[town(body)](body)
    ) as cast:
        summary = await cast.run(judge="judge", rounds=2)
    assert ["<calls>" in text_of(body) for body in cast.sent_to("judge") if town(body) == "3"] == [0, 1, 0, 1, 0]
    assert "5" not in map(town, cast.sent_to("judge"))
    # The rounds give (1 + 1 + 0.5 + 0) / 4 and (1 + 0 + 1 + 0) / 4.
    assert (summary.headline.value, summary.headline.deviation, summary.headline.n) == (0.5625, 0.0625, 4)
    assert (scores(summary)["fac"], summary.judge, summary.complete) == (0.5, "judge", True)
    assert scores(summary, "mean")["sopr"] == pytest.approx((1.75 / 3 + 0.5) / 2)
    assert summary.tables["judgements"]["sopr"] == {"solved": 4, "unreadable": 2, "unsolved": 3, "unsure": 1}
    assert StoredRun("run").summary() == summary


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("It is not unsolved.\n**Verdict:** Solved.", "solved"),
        ("<think>Verdict: Solved</think>Unsolved", "unsolved"),
        ('{"verdict": "Unsolved"}', "unsolved"),
        ("## Verdict\n\nSolved", "solved"),
        ("Verdict - Solved, as no part is left out", "solved"),
        ("Verdict：Unsolved", "unsolved"),
        ("Verdict: Solved\nThis verdict is based on the list.", "solved"),
        ("Verdict: Solved. No, my verdict is unsolved.", "unsolved"),
        ("Verdict: Solved\nNo, my verdict is not solved.", None),
        ("Verdict: Solved (partially)", None),
        ("Verdict: **Solved**, but only in part.", None),
        ("Verdict: Solved? No.", None),
        ("Verdict: not solved", None),
        ("Verdict: Solved or Unsolved", None),
        ("This is solved, I think.", None),
        ("", None),
    ],
)
def test_reading_a_verdict(text, label):
    assert read_choice(Reply(text), ("solved", "unsolved")) == label
    assert read_choice(Reply(text, cut_off=True), ("solved", "unsolved")) is None


async def test_only_a_local_judge_or_simulator_is_held_to_a_grammar(monkeypatch):
    sent = []

    async def local(self, request, observation, emit=None):
        sent.append(request.settings)
        return request, Reply('{"response": "sunny"}' if "simulator" in observation.dialogue else "Verdict: Solved")

    monkeypatch.setattr(LocalModel, "complete", local)
    monkeypatch.setattr(LocalModel, "load", lambda *_: asyncio.sleep(0))
    write_queries(1)
    with Cast() as cast:
        await cast.run("near", judge="local", simulator="local", rounds=1, cache_dir="near")
        await cast.run("far", judge="judge", rounds=1)
    assert [("grammar" in settings, "response_format" in settings) for settings in sent] == [(True, False)] * 3
    assert [settings["grammar"].rpartition("(")[2] for settings in sent[1:]] == [
        '"Solved" | "Unsure" | "Unsolved")',
        '"Solved" | "Unsolved")',
    ]
    assert [body for body in cast.requests if "grammar" in body] == []
    assert cast.sent_to("sim")[0]["response_format"] == {"type": "json_object"}


@pytest.mark.slow
async def test_even_a_local_judge_with_random_weights_gives_readable_verdicts(tmp_path):
    write_queries(1)
    folder = tiny_llama(tmp_path / "tiny", max_position_embeddings=8192)
    with Cast() as cast:
        summary = await cast.run(judge=f"local/{folder}", rounds=1)
    assert [(score.metric, score.n) for score in summary.scores[:2]] == [("sopr", 1), ("fac", 1)]


@pytest.mark.slow
async def test_the_win_rate_is_shuffled_and_a_better_label_needs_no_comparison():
    write_queries(8)

    def judge(body):
        text = text_of(body)
        if "<first>" not in text:
            return "Verdict: Solved"
        return f"Verdict: {'First' if text.index('Long') < text.index('Short') else 'Second'}"

    with Cast(judge=judge, agent=lambda body: GIVE_UP if town(body) == "1" else answer("Short.")) as cast:
        await cast.run("base", judge="judge")
        cast.handlers["agent"] = lambda body: GIVE_UP if town(body) == "2" else answer("Long.")
        summary = await cast.run(judge="judge", reference="base")
    compared = [body for body in cast.sent_to("judge") if "<first>" in text_of(body)]
    assert ({town(body) for body in compared}, len(compared)) == (set("345678"), 18)
    assert {judge(body) for body in compared} == {"Verdict: First", "Verdict: Second"}
    assert summary.tables["against the reference"]["queries"] == {"won": 7, "lost": 1}
    assert scores(summary)["sowr"] == 7 / 8


async def test_a_reference_that_cannot_serve_is_refused_before_anything_is_paid():
    write_queries(2)
    with Cast() as cast:
        await cast.run("unjudged")
        await cast.run("part", judge="judge", only=("1",))
        asked = cast.asked
        for name, words in (("unjudged", "same judge"), ("part", "such as 2"), ("absent", "no run called")):
            with pytest.raises(UserError, match=words):
                await cast.run(judge="judge", reference=name)
    assert cast.asked == asked


def test_the_converted_export_is_read_back_and_scored_alike(goldcall):
    write_queries(3)
    with Cast() as cast:
        ran = goldcall(*cast.command("--judge", "judge"))
        assert goldcall("export", "run", "--to", "converted").status == 2
        assert "no repeat 2" in goldcall("export", "run", "--to", "converted", "--repeat", 2).err
        assert goldcall("export", "run", "--to", "converted", "--out", "out").status == 0
        judged = ("--judge", "judge", "--api-base", cast.url, "--json")
        scored = goldcall("score", "out", "--suite", "stabletoolbench", "--data", "queries", *judged)
    first, _ = read_converted(Path("out/G1_tool.json"))
    assert ([step.name for step in first.steps], first.method) == ([FORECAST, "Finish"], "CoT@1")
    assert "sunny" in first.steps[0].response
    not_in_files = ("cache_hit_rate", "fabrication")
    assert scored.json["scores"] == [score for score in ran.json["scores"] if score["metric"] not in not_in_files]
    assert {text_of(body) for body in cast.sent_to("judge")[12:]} == {*map(text_of, cast.sent_to("judge")[:12])}


@pytest.mark.slow
def test_a_failed_search_is_scored_on_the_path_that_it_reports(goldcall):
    write_queries(8)

    def agent(body):
        if "sunny" in body["messages"][-1]["content"] and "been at this point" not in text_of(body):
            return GIVE_UP
        return action(TIDES if "been at this point" in text_of(body) else FORECAST, city="a")

    with Cast(agent=agent) as cast:
        ran = goldcall(*cast.command("--strategy", "dfs", "--judge", "judge"))
    goldcall("export", "run", "--to", "converted", "--out", "out")
    scored = goldcall("score", "out", "--suite", "stabletoolbench", "--data", "queries", "--json")
    assert 0 < ran.score("relevant_apis")["value"] == scored.score("relevant_apis")["value"] < 1
    assert "(DFSDT) of width 2" in ran.json["notes"][0]
    assert all(words in goldcall("runs").out for words in ("free dfs", "sopr, judged by judge"))


@pytest.mark.slow
def test_all_the_queries_and_their_repeat(goldcall):
    def agent(body):
        if body["messages"][-1]["role"] == "tool":
            return Answer(calls=[ToolCall("Finish", {"return_type": "give_answer", "final_answer": "Here."})])
        return Answer(calls=[ToolCall(tool["function"]["name"]) for tool in body["tools"][:-1]])

    options = ("--data", shared("data/stabletoolbench"), "--format", "native", "--judge", "judge", "--rounds", 1)
    with Cast(agent=agent) as cast:
        first = goldcall(*cast.command(*options, "--concurrency", 32, "--run", "first"))
        simulated = cast.asked["sim"]
        second = goldcall(*cast.command(*options, "--concurrency", 32, "--run", "second"))
    assert (first.status, second.status, first.score("sopr")["n"]) == (0, 0, 765)
    assert first.json["tables"]["origins"]["results"]["simulator"] == simulated
    assert cast.asked == {"agent": 4 * 765, "judge": 4 * 765, "sim": simulated}
    assert [*dict.fromkeys(score["group"] for score in first.json["scores"])] == [*GROUPS, "all", "mean"]
    assert [second.score(metric)["value"] for metric in ("sopr", "cache_hit_rate")] == [1, 1]
    assert second.score("relevant_apis") == first.score("relevant_apis")
