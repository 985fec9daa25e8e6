"""A whole benchmark in one file, with a tool, an option, a metric and a judge. docs/architecture.md points here.

Copied into goldcall/suites/, it is `--suite small-sums`. No other source file changes.
"""

from dataclasses import dataclass
from datetime import date

from goldcall.agent import is_finished
from goldcall.apis import Api, Sandbox, Toolset
from goldcall.dialogues import AssistantMessage, Call, Dialogue, Request, SampleScore, Tool, ToolCalls, UserTurn
from goldcall.options import BenchmarkOptions, option
from goldcall.scoring.judge import read_choice
from goldcall.scoring.scorer import GoldScorer
from goldcall.store import SuiteInfo
from goldcall.suite import Dataset, new_suite
from goldcall.suites import Benchmark

NUMBER = {"type": "integer"}
ADD = Tool(
    name="Add",
    description="Adds two numbers, and keeps the sum on the till roll.",
    parameters={"type": "object", "properties": {"a": NUMBER, "b": NUMBER}, "required": ["a", "b"]},
)


def add(state, a, b):
    """A tool takes the sandbox's state, and then its arguments. It would refuse a call by raising ApiError."""
    state.edit("roll").append(a + b)
    return a + b


class SumsOptions(BenchmarkOptions, frozen=True):
    """This gives the flag --sums, the key `sums` in goldcall.toml and the keyword `sums` of goldcall.run."""

    sums: int = option(3, "How many sums; default {default}.", min=1)


@dataclass(frozen=True, kw_only=True)
class SumsScorer(GoldScorer):
    """The usual verdicts and metrics, and two more: `brief`, and `polite` if there is a judge."""

    has_judge: bool

    def needs_review(self, episode):
        return self.has_judge

    async def review(self, episode, models):
        prompt = f"Is this reply polite or rude? End with `Verdict:` and that word.\n\n{last_reply(episode)}"
        reply = await models.complete("judge", Request([{"role": "user", "content": prompt}]))
        return {"tone": read_choice(reply, ("polite", "rude"))}

    def task_scores(self, episode, format):
        yield from super().task_scores(episode, format)
        if is_finished(episode):  # a stopped run's unfinished episodes are scored too
            yield SampleScore("brief", 0 < len(last_reply(episode)) <= 20)
        if episode.labels and episode.labels["tone"]:  # a verdict that cannot be read is unscored, not 0
            yield SampleScore("polite", episode.labels["tone"] == "polite")


def last_reply(episode):
    turn = episode.attempts[-1].turn
    return turn.text if isinstance(turn, AssistantMessage) else ""


class Sums(Dataset):
    def build_suite(self, settings):
        scorer = SumsScorer(self.toolset, has_judge=bool(settings.judge))
        return new_suite(self, info=SuiteInfo(leading=("accuracy", "brief")), scorer=scorer)


def read_sums(settings):
    toolset = Toolset(apis={"Add": Api(ADD, add, writes=True)}, tables={"roll": []}, today=date(2025, 6, 10))
    dialogues = []
    for number in range(1, settings.of(SumsOptions).sums + 1):
        call = Call("Add", {"a": number, "b": number})
        result = Sandbox(toolset).run(call)
        turns = (
            UserTurn(f"What is {number} plus {number}?"),
            ToolCalls((call,), (result,)),
            AssistantMessage(f"It is {result.output}."),
        )
        dialogues.append(Dialogue(f"sum-{number}", turns, tools=("Add",), toolset="maths"))
    return Sums(name="small-sums", dialogues=dialogues, toolsets={"maths": toolset})


BENCHMARKS = [Benchmark(name="small-sums", read=read_sums, options=SumsOptions)]
