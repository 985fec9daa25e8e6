"""A run's answers as API-Bank's own evaluator would be given them."""

from goldcall.agent import READERS, split_reasoning, write_call
from goldcall.dialogues import AssistantMessage, Attempt, Dialogue, ToolCalls, UserError, original_ids

from ...runs.stored import StoredRun
from .predictions import Prediction
from .suite import ApiBank

REWRITTEN = (
    "The calls were read by goldcall's parser and rewritten in brackets for the original rules, "
    "so these scores are not comparable with the paper's."
)


class OriginalAnswers:
    def __init__(self, run: StoredRun, wanted: str) -> None:
        """`wanted` names what the user asked for, in case the run cannot give it."""
        if run.suite.name != "api-bank":
            raise UserError(f"{wanted} are API-Bank's, and {run.name} ran on {run.suite.name}.")
        if run.settings.mode != "teacher":
            raise UserError(f"{wanted} are for teacher-forced steps, and {run.name} is free-running.")
        if run.settings.search == "off":
            raise UserError(f"{wanted} hold the search steps too, and {run.name} ran with --search off.")
        self._run, format = run, run.format
        self.rewritten = format.syntax != "bracket"

    @property
    def suite(self) -> ApiBank:
        """To judge the answers takes API-Bank's files. To write them out does not."""
        suite = self._run.require_suite()
        assert isinstance(suite, ApiBank)
        return suite

    def predictions(self, dialogue: Dialogue, attempt: Attempt) -> list[Prediction]:
        """One for each of the original's ids: it asks twice for a call that follows a call."""
        text = _in_brackets(dialogue, attempt) if self.rewritten else attempt.reply.text
        ids = original_ids(dialogue)[attempt.step]
        return [Prediction(dialogue, attempt.step, id_, text, self._run.path, 0) for id_ in ids]


def _in_brackets(dialogue: Dialogue, attempt: Attempt) -> str:
    turn = attempt.turn
    if isinstance(dialogue.turns[dialogue.steps[attempt.step]], AssistantMessage):
        return _as_reply(turn.text if isinstance(turn, AssistantMessage) else split_reasoning(attempt.reply.text)[1])
    # What held no call in its own format must not turn into one because it quotes brackets.
    return write_call(turn.calls[0], quote_decimals=True) if isinstance(turn, ToolCalls) else ""


def _as_reply(text: str) -> str:
    """Read a second time, a `Thought:` left in the text would be taken for a label, and its line dropped."""
    again = READERS["bracket"](text)
    return (
        text.replace(":", " ").replace("：", " ")
        if isinstance(again, AssistantMessage) and again.text != text.strip()
        else text
    )


ORIGINAL_CLASSES = {
    "NO_API_CALL": "no bracketed call in the text",
    "API_NAME_MISMATCH": "an API other than the gold one",
    "UNKNOWN_API": "an API that level 3 lacks",
    "INVALID_INPUT_PARAMETER": "an argument that the API lacks",
    "MISS_INPUT_ARGUMENT": "a required argument is missing",
    "CALL_REJECTED": "level 3 rejects the arguments",
    "HAS_EXCEPTION": "the API refused the call",
    "OUTPUT_MISMATCH": "a result other than the gold one",
    "INPUT_MISMATCH": "arguments other than the gold ones",
    "INCORRECT": "fails level 3's match rule",
    "KEY_ERROR": "the match rule lacks a field",
    "CRASH": "the original would abort",
}
