"""Each measure on cases worked out by hand, and wrong models that fail where they should and nowhere earlier."""

import asyncio
import dataclasses
from math import log2

import pytest
from msgspec.structs import replace

from goldcall.agent import ModelAgent, ModelError
from goldcall.apis.search.api_search import SearchHit
from goldcall.dialogues import Call, Episode, Reply
from goldcall.scoring.rouge import rouge_l
from goldcall.step import take_step
from goldcall.suites.ctooleval.scorer import contains_value, grading_request, read_grade
from support.ctooleval import act, bundled, levels, played, say, scores
from support.scripted import Scripted, format_named, play_out

MUSEUM = act("GetPlaceInfo", place="江湾科技馆")
TICKET = act("BookTrainTicket", train="G6115", date="2025-06-11", passenger="周婷")
WEATHER = act("GetCurrentWeather", city="杭州")


@pytest.mark.parametrize(
    ("answer", "value", "expected"),
    [
        *((answer, 5, False) for answer in ("25", "5.5", "0.5", "-5", "2025-06-05", "5:30", "G5", "五")),
        *((answer, 5, True) for answer in ("5.0", "共５元。", "3-5天", "It is 5.", "3℃-5℃", "RMB5", "4，5")),
        ("1,035 元", 1035, True),
        ("1,035 元", 35, False),
        ("45，180", 180, True),
        ("零下 3.2 度", -3.2, True),
        ("最低−3.2℃", -3.2, True),
        ("零下3.2度", 3.2, False),
        *((answer, -3.2, True) for answer in ("最低温度-3.2℃", "温度 -3.2 度", "–3.2℃", "6月11日-3.2℃", "-3.2度-5度")),
        ("最低温度-3.2℃", 3.2, False),
        *((answer, 7, True) for answer in ("5度-7度", "5元-7", "5公里-7公里", "5°-7°", "5–7")),
        ("十七公里", "七公里", False),
        ("全程七公里", "七公里", True),
        ("等于二十", "二", False),
        ("PM2.5 是 40", 2.5, False),
        ("18.40", "18.4", True),
        ("在状元巷 ３７ 号", "状元巷37号", True),
        ("坐ｇ1233", "G1233", True),
        ("A12 检票口", "A1", False),
        ("New\n York", "new york", True),
        ("冬天去", ["冬季", "冬天"], True),
        ("夏天去", ["冬季", "冬天"], False),
    ],
)
def test_which_values_an_answer_contains(answer, value, expected):
    assert contains_value(answer, value) is expected


@pytest.mark.parametrize(
    ("id_", "answers", "expected", "last"),
    [
        ("museum-ticket", [MUSEUM, say("60元")], (1, 1, 1), None),
        ("museum-ticket", [MUSEUM, say("160元")], (1, 1, 0), "wrong_answer"),
        ("museum-ticket", [act("GetPlaceInfo", place="望岳山"), say("75元")], (1, 0, 0), "no_call"),
        ("museum-ticket", [act("GetPlaceInfo", place="科技"), say("不知道")], (1, 0, 0), "no_call"),
        ("museum-ticket", [act("GetParkingSpaces", place="江湾科技馆"), say("不知道")], (0, 0, 0), "no_call"),
        ("museum-ticket", [say("我猜是60元")], (0, 0, 1), "no_call"),
        ("museum-ticket", [MUSEUM] * 12, (1, 1, 0), "extra_call"),
        ("mean-temperatures", [act("GetCityClimate", city="西安市")] * 2 + [say("14.3")], (1, 0.5, 0), "no_call"),
        ("hangzhou-now", [WEATHER, say("99度")], (1, 1, 0), "wrong_answer"),
        ("ticket-tomorrow", [TICKET, say("没买成")], (1, 1, 1), None),
        ("ticket-tomorrow", [say("已经买好了")], (0, 0, 0), "no_call"),
        ("ticket-tomorrow", [TICKET.replace("06-11", "06-10"), say("好了")], (1, 0, 0), "no_call"),
        ("ticket-tomorrow", [TICKET.replace("2025-06-11", "明天"), say("好了")], (1, 0, 0), "no_call"),
        ("ticket-tomorrow", [TICKET, TICKET.replace("周婷", "周亭"), say("好了")], (1, 1, 0), "wrong_state"),
        ("pay-rent", [act("CreateEvent", date="2025年6月12日", time="10:00", title="记得交房租")], (1, 1, 1), None),
        ("pay-rent", [act("CreateEvent", date="2025-06-12", time="10:00", title="交水费")], (1, 0, 0), "no_call"),
        ("in-ten-days", [act("CreateEvent", date="2025-06-20", time="8:15", title="去体检")], (1, 1, 1), None),
    ],
)
def test_a_model_fails_where_it_should(id_, answers, expected, last):
    episode = played(bundled(), id_, *answers)
    assert levels(bundled(), episode) == expected
    assert episode.attempts[-1].verdict.error_class == last


@pytest.mark.parametrize(("title", "answer", "score"), [("付租金", "Same", 1), ("记得交房租", "Different", 0)])
def test_the_judges_answer_on_free_text_reaches_every_measure(title, answer, score):
    suite, call = bundled(judge="judge"), act("CreateEvent", date="2025-06-12", time="10:00", title=title)
    episode = played(suite, "pay-rent", call, grade=f"Verdict: {answer}")
    assert levels(suite, episode) == (1, score, score)
    assert {attempt.verdict.status for attempt in episode.attempts} == {"right" if score else "wrong"}


def test_an_argument_that_gold_leaves_out_is_the_models_to_choose():
    suite, when = bundled(), {"date": "2025-06-13", "time": "12:00"}
    table = act("BookTable", restaurant="湖畔面家", people=2, **when)
    note = act("CreateEvent", title="同学聚餐", place="湖畔面家", **when)
    assert levels(suite, played(suite, "table-and-reminder", note, table, say("好了"))) == (1, 1, 1)
    assert levels(suite, played(suite, "table-and-reminder", note, table, TICKET, say("好了"))) == (1, 1, 0)


def test_rates_are_pooled_and_unscorable_tasks_are_left_out():
    suite, off = bundled(), act("SwitchHomeDevice", device="加湿器", on=False)
    episodes = [
        played(suite, "museum-ticket", MUSEUM, say("60")),  # 1 of 1 calls
        played(
            suite, "all-off", off, act("ListHomeDevices"), act("SwitchHomeDevice", device="卧室灯", on=True)
        ),  # 2 of 4
        played(suite, "introduce-singer", "Observation: 他是歌手\nFinal Answer: 歌手"),  # 0 of 1, and no judge
    ]
    found = scores(suite, *episodes)
    assert (found["tool_matching"], found["tool_matching_by_name"]) == (3 / 6, 4 / 6)
    assert (found["task_completion"], found["fabrication"]) == (1 / 2, 1 / 3)
    assert [cell[1:] for episode in episodes for cell in suite.scorer.counts(episode)] == [
        ("fixed", "completed"), ("SwitchHomeDevice", "calls"), ("operational", "failed"), ("open-ended", "unscorable")
    ]  # fmt: skip


def test_ndcg_and_the_share_of_gold_apis_that_are_available():
    class Fixed:
        def rank(self, query, top):
            return [
                SearchHit(name, 1) for name in ("GetTraffic", "ViewCart", "BookTable", "GetProductPrice", "PlanRoute")
            ]

    plain = bundled(retrieve=3).dataset
    suite = dataclasses.replace(plain, retrievers={"apps": Fixed()}).choose_tools().build_suite(plain.settings)
    found, best = scores(suite, played(suite, "cart-price")), 1 + 1 / log2(3)
    assert [found[metric] for metric in ("ndcg@1", "ndcg@3", "ndcg@5", "gold_offered")] == pytest.approx(
        [0, 1 / log2(3) / best, (1 / log2(3) + 1 / log2(5)) / best, 1 / 2]
    )


def test_rouge_counts_chinese_characters():
    assert rouge_l("门票每人60元。", "门票是60元") == pytest.approx(2 * 4 / (6 + 5))  # 门 票 60 元 in common


@pytest.mark.parametrize(
    ("text", "grade"),
    [
        *((text, 4) for text in ("Good.\nScore: 4", "**Score:** 4/5", "评分：4分", "4", "Score: 1\nNo. Score: 4.")),
        *(
            (text, None)
            for text in ("Score: 4/10", "Score: 3 or 4", "Score: 45", "Score: 4.5", "Score: 0", "4 faults", "")
        ),
        ("<think>Score: 5</think>I cannot say.", None),
    ],
)
def test_reading_a_grade(text, grade):
    assert read_grade(Reply(text)) == grade


@pytest.mark.parametrize(("reply", "value"), [("Score: 5", 1), ("Score: 4", 0.75), ("Score: 1", 0), ("Hmm.", None)])
def test_a_grade_is_scaled_and_an_unreadable_one_is_in_no_score(reply, value):
    suite = bundled(judge="scripted")
    episode = played(suite, "introduce-singer", act("GetArtistProfile", artist="闻笙"), say("古风"), grade=reply)
    assert levels(suite, episode) == (1, 1, value)


def test_with_no_answer_the_judge_is_not_asked():
    suite = bundled(judge="scripted")
    assert levels(suite, played(suite, "introduce-singer", WEATHER, limit=1)) == (0, 0, 0)


def test_the_judge_is_shown_the_facts_the_rubric_and_the_answer():
    shown = grading_request(bundled().by_id["introduce-singer"], "他唱摇滚").messages[1]["content"]
    assert all(part in shown for part in ("安利闻笙", '"debut": 2013', "不添加资料里没有的事", "<answer>\n他唱摇滚"))


def test_the_stored_reference_decides():
    suite = bundled()
    now = played(suite, "hangzhou-now", WEATHER).attempts[0].turn.results[0].output["temperature"]
    episode = played(suite, "hangzhou-now", say(f"{now}度"))
    assert episode.labels == {"clock": "2025-06-10 09:30", "references": [{"value": now}]}
    assert levels(suite, episode) == levels(bundled("2025-06-10 09:31"), episode) == (0, 0, 1)
    assert levels(suite, replace(episode, labels={"references": [{"value": now + 1}]})) == (0, 0, 0)
    assert levels(suite, replace(episode, labels={"references": [{"error": "down"}]})) == (0, 0, None)


def test_a_change_after_the_model_looked_cannot_fail_it():
    suite, look = bundled(), act("SearchTrains", origin="广州", destination="深圳", date="2025-06-11")
    left = played(suite, "seats-tomorrow", look).attempts[0].turn.results[0].output["trains"][0]["seats_left"]
    assert played(suite, "seats-tomorrow", look, TICKET).labels["references"] == [{"value": left, "seen": True}]
    assert played(suite, "seats-tomorrow", TICKET).labels["references"] == [{"value": left - 1}]


@pytest.mark.parametrize("ending", [None, ModelError("down"), asyncio.CancelledError()])
async def test_no_action_outlasts_its_task(ending):
    class Ending(Scripted):
        async def complete(self, request, observation, emit=None):
            if ending and len(observation.history) > 1:
                raise ending
            return await super().complete(request, observation)

    def tickets(episode):
        return len(suite.scorer.sandbox(episode).run(Call("ListTrainTickets", {})).output["tickets"])

    suite, agent = bundled(), ModelAgent(Ending(TICKET), format_named("react"))
    episode = await take_step(Episode(suite.by_id["ticket-tomorrow"], "free"), agent, suite)
    assert tickets(episode) == 3
    if ending:
        with pytest.raises(type(ending)):
            await play_out(episode, agent, suite)
    else:
        assert suite.scorer.outcome(await play_out(episode, agent, suite)).status == "right"
    assert tickets(Episode(suite.by_id["dads-train"], "free")) == 2
