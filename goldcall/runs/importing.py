"""Importing recorded conversations as a run. Each step keeps the results that were recorded: no call is sent."""

import dataclasses
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from goldcall.agent import (
    AGENT_ORIGIN,
    Action,
    exchanges,
    history,
    is_finished,
    is_users_turn,
    new_attempt,
    reply_with_turn,
    unscripted_reply,
    with_user_turns,
    write_messages,
)
from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    AssistantTurn,
    Dialogue,
    Episode,
    FileError,
    ParseError,
    Recording,
    Reply,
    Request,
    ToolCalls,
    Turn,
    UserError,
    UserTurn,
    load_recordings,
)
from goldcall.store import (
    Entry,
    Imported,
    Origin,
    StepEntry,
    has_replies,
    journal_path,
    locked_journal,
    read_header,
    record_run,
)

from ..environment import Services
from ..scoring.external import PLACEHOLDER
from ..scoring.summary import Summary
from ..settings import MAX_REPEATS, RECORDED, Settings
from ..step import new_episode
from ..suite import Dataset, Suite
from ..suites import benchmarks
from ..suites.custom.toolsets import CUSTOM_TOOLSET, infer_definitions
from .agents import make_format
from .header import open_journal
from .imported_suite import CUT_SHORT, add_unmatched, build_imported_suite, open_base_dataset
from .state import RunState, review_entry

_NO_TOOL = {"name": "no_tool", "description": "The recording defines no tool and calls none.", "parameters": {}}


def read_recordings(files: Sequence[Path], settings: Settings) -> tuple[list[Recording], list[FileError]]:
    """The conversations in some files, and the warnings about them. A benchmark reads its own format first."""
    benchmark = benchmarks().get(settings.suite)
    recordings, warnings = list[Recording](), list[FileError]()
    for file in dict.fromkeys(files):
        own = benchmark.read_recordings(file, settings) if benchmark and benchmark.read_recordings else None
        found, notes = load_recordings(file) if own is None else (own, [])
        recordings += found
        warnings += notes
    return recordings, warnings


def find_benchmark(file: Path, settings: Settings) -> str | None:
    """The benchmark in whose own format the file is, if any."""
    readers = {name: benchmark.read_recordings for name, benchmark in benchmarks().items()}
    return next((name for name, read in readers.items() if read and read(file, settings) is not None), None)


async def import_recordings(
    name: str, recordings: Sequence[Recording], files: Sequence[Path], settings: Settings, has_suite: bool
) -> Summary:
    """Write a run, and return its summary. Importing the same files under the same name again replaces the run."""
    origin, path = Origin("import", tuple(str(file.resolve()) for file in files)), journal_path(name)
    if has_replies(path) and read_header(path).origin != origin:
        raise UserError(f"There is a run called {name} already. Choose another --run name.")
    if not recordings:
        raise UserError("The files hold no conversation.")
    steps = (len(_list_steps(turns)) for recording in recordings for _, turns in exchanges(recording.dialogue))
    settings = settings.replace(
        suite=settings.suite if has_suite else str(files[0]),
        model=RECORDED,
        format="native",
        examples=0,
        mode="free",
        max_steps=max(settings.max_steps, *(length + 1 for length in steps)),
    )
    suite, dialogues = _build_suite(recordings, settings, has_suite)
    assert suite.info.imported
    settings = settings.replace(repeats=max(suite.info.imported.counts.values()))
    if settings.repeats > MAX_REPEATS:
        raise UserError(f"A dialogue takes up to {MAX_REPEATS:,} conversations. Import fewer at a time.")

    format, repeats, entries = make_format(settings, suite), Counter[str](), list[Entry]()
    for recording, dialogue in zip(recordings, dialogues, strict=True):
        episode = replace(new_episode(dialogue, settings, suite.info), repeat=repeats[dialogue.id])
        repeats[dialogue.id] += 1
        entries += await _replay(recording, episode, suite, settings)
    state = RunState.of(settings, suite, format)
    for entry in entries:
        state.apply(entry)

    with locked_journal(name):  # a run that has no reply yet may be about to get one
        path.unlink(missing_ok=True)
    with open_journal(name, "batch", settings, suite, format, origin=origin) as journal:
        for entry in (*entries, *state.take_unlogged_scores(incomplete=True)):
            journal.append(entry)
        summary = state.summary(name)
        record_run(name, journal.header, summary.to_json())
    return summary


# Matching conversations with dialogues


def _build_suite(recordings: Sequence[Recording], settings: Settings, has_suite: bool) -> tuple[Suite, list[Dialogue]]:
    """The run's suite, and the dialogue of each recording."""
    base = open_base_dataset(settings, has_suite)
    own_gold = _collect_gold(recordings, base)
    base = dataclasses.replace(base, dialogues=list({**base.by_id, **own_gold}.values()))
    matcher, definitions = _Matcher(base), dict[str, tuple[Any, ...]]()
    dialogues, unmatched, taken = [], [], set(base.by_id)
    for recording in recordings:
        if (dialogue := matcher.find(recording.dialogue)) is None:
            dialogue = _without_gold(recording, _unused_id(recording.dialogue.id, taken), base, definitions)
            unmatched.append(dialogue)
        dialogues.append(dialogue)
    counts = Counter(dialogue.id for dialogue in dialogues)
    imported = Imported(
        counts=dict(counts),
        unmatched=tuple(dialogue.id for dialogue in unmatched),
        definitions=definitions,
        has_suite=has_suite,
        left_out=sum(dialogue.id not in counts for dialogue in matcher.dialogues.values()),
        own_gold=tuple(own_gold),
    )
    base = dataclasses.replace(base, dialogues=[dialogue for dialogue in base.dialogues if dialogue.id in counts])
    suite = build_imported_suite(add_unmatched(base, unmatched, imported, settings), settings, imported)
    if suite.info.finish:
        raise UserError(f"{suite.name} has its own protocol for answering, which a recording does not follow.")
    return suite, dialogues


def _collect_gold(recordings: Sequence[Recording], base: Dataset) -> dict[str, Dialogue]:
    found: dict[str, Dialogue] = {}
    for gold in (recording.gold for recording in recordings):
        if gold and gold.toolset in base.toolsets and found.setdefault(gold.id, gold) != gold:
            raise UserError(f"The files hold different versions of {gold.id}. Import them as separate runs.")
    return found


class _Matcher:
    def __init__(self, dataset: Dataset) -> None:
        self.dialogues = {dialogue.id: dialogue for dialogue in dataset.dialogues if dataset.is_scored(dialogue)}
        self._by_opening: defaultdict[tuple[str, ...], list[Dialogue]] = defaultdict(list)
        for dialogue in self.dialogues.values():
            self._by_opening[_user_texts(dialogue)[:1]].append(dialogue)

    def find(self, recorded: Dialogue) -> Dialogue | None:
        """Among dialogues that open alike, the later user turns decide. A tie is no match: a guess would be scored."""
        if recorded.id in self.dialogues:
            return self.dialogues[recorded.id]
        said = _user_texts(recorded)

        def rank(dialogue: Dialogue) -> tuple[int, bool]:
            texts = _user_texts(dialogue)
            return len([*takewhile(lambda pair: pair[0] == pair[1], zip(said, texts, strict=False))]), said == texts

        best = sorted(self._by_opening.get(said[:1], ()), key=rank, reverse=True)[:2]
        return best[0] if len(best) == 1 or (best and rank(best[0]) > rank(best[1])) else None


def _user_texts(dialogue: Dialogue) -> tuple[str, ...]:
    return tuple(" ".join(turn.text.casefold().split()) for turn in dialogue.turns if isinstance(turn, UserTurn))


def _unused_id(id_: str, taken: set[str]) -> str:
    if id_ in taken:
        id_ = next(numbered for number in count(2) if (numbered := f"{id_}-{number}") not in taken)
    taken.add(id_)
    return id_


def _without_gold(recording: Recording, id_: str, base: Dataset, definitions: dict[str, tuple[Any, ...]]) -> Dialogue:
    """The user's side of a conversation. Unless the user has given tools, its own are added to `definitions`."""
    recorded, toolset = recording.dialogue, CUSTOM_TOOLSET
    if toolset in base.toolsets:
        tools = [name for name in base.toolsets[toolset].apis if name != SEARCH]
    else:
        undefined = (call for call in recorded.calls if not recording.definitions or call.name not in recorded.tools)
        defined = (*recording.definitions, *infer_definitions(undefined)) or (_NO_TOOL,)
        toolset = "recorded-" + hashlib.sha256(json.dumps(defined, sort_keys=True).encode()).hexdigest()[:8]
        definitions[toolset] = defined
        tools = list(dict.fromkeys([*recorded.tools, *(call.name for call in recorded.calls)]))
    # Consecutive user turns would be one exchange, so an empty reply separates them.
    turns: list[Turn] = []
    for user_turns, _ in exchanges(recorded):
        turns += [*user_turns, AssistantMessage("")]
    return Dialogue(id_, tuple(turns[:-1]), tuple(tools), toolset, system=recorded.system)


# Replaying a conversation


async def _replay(recording: Recording, episode: Episode, suite: Suite, settings: Settings) -> list[Entry]:
    """The journal's entries for one conversation."""
    recorded, entries = exchanges(recording.dialogue), list[Entry]()
    episode = with_user_turns(episode, recorded[0].user)
    opening = episode.unscripted.get(0)
    for (_, turns), following in zip(recorded, [*recorded[1:], None], strict=True):
        if entries and is_finished(episode):  # the user has left
            break
        steps = _list_steps(turns)
        if not steps or not isinstance(steps[-1], AssistantMessage):
            steps.append(AssistantMessage("") if following or recording.has_ended else CUT_SHORT)
        for turn in steps:
            episode = _take_recorded_step(episode, turn, suite, recording.dialogue.system)
            if ends_exchange := is_users_turn(episode):
                episode = with_user_turns(episode, following.user if following else ())
            user = unscripted_reply(episode)
            entries.append(StepEntry(episode.attempts[-1], "free", episode.repeat, user, None if entries else opening))
            if ends_exchange:
                break
    if suite.scorer.awaits_review(episode):
        labels = await suite.scorer.review(episode, Services().models) if recording.labels is None else recording.labels
        entries.append(review_entry(episode, labels, suite, settings))
    return entries


def _list_steps(turns: Sequence[Turn]) -> list[AssistantTurn]:
    """A dialogue has a turn for each call, whereas parallel calls were one step."""
    steps: list[AssistantTurn] = []
    for turn in turns:
        assert not isinstance(turn, UserTurn)
        if isinstance(turn, ToolCalls):
            results = tuple(replace(result, origin=AGENT_ORIGIN) for result in turn.results)
            results += (replace(PLACEHOLDER, origin=AGENT_ORIGIN),) * (len(turn.calls) - len(results))
            if turn.unordered and steps and isinstance(last := steps[-1], ToolCalls):
                steps[-1] = replace(last, calls=last.calls + turn.calls, results=last.results + results)
            else:
                steps.append(ToolCalls(turn.calls, results, turn.thought))
        elif isinstance(turn, ParseError) and steps and isinstance(steps[-1], AssistantMessage):
            # As a step of its own, the text beside a malformed call would end the exchange, and hide its later calls.
            steps[-1] = replace(turn, text=f"{steps[-1].text}\n\n{turn.text}")
        else:
            steps.append(AssistantMessage(turn.text) if isinstance(turn, AssistantMessage) else turn)
    return steps


def _take_recorded_step(episode: Episode, turn: AssistantTurn, suite: Suite, system: str) -> Episode:
    """Its request is the conversation so far, so that a report of the step shows what led to it."""
    reply = reply_with_turn(Reply(), turn)
    request = Request(write_messages(history(episode), system))
    action = Action(turn=turn, model=RECORDED, format="native", request=request, reply=reply)
    attempt = new_attempt(episode, action, turn, suite.scorer.verdict(episode, turn, reply))
    return replace(episode, attempts=(*episode.attempts, attempt))
