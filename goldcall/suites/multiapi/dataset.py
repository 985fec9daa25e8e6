"""MultiAPI's dataset, from the authors' catalogue, the bundled files or a user's own dialogues.

It decides which functions each prompt is given (a seeded group that holds the gold function, or API Search over all
of them), and what the paper's variants add to the prompt. The variants' ideas are the paper's; the wording is ours.
"""

import dataclasses
import hashlib
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct, ValidationError, convert
from msgspec.structs import replace

from goldcall.agent import Observation, exchanges
from goldcall.apis import Bm25Retriever, CosineSimilarity, Sandbox, Toolset, with_search
from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    Call,
    Dialogue,
    FileError,
    Tool,
    ToolCalls,
    Turn,
    UserError,
    UserTurn,
    did_you_mean,
    read_rows,
)
from goldcall.store import SuiteInfo

from ...settings import Settings
from ...suite import Dataset, Suite, new_suite
from ..files import ChangedFiles, find_data
from . import MANIFEST, MultiApiOptions
from .catalogue import (
    APIBENCH_PROMPTS_FILE,
    BUNDLED_FOLDER,
    DEFINITIONS_FILE,
    DOMAIN_DESCRIPTIONS,
    DOMAINS_TABLE,
    Function,
    build_stub_toolset,
    read_catalogue,
    read_functions,
    with_stub_results,
)
from .levels import ARGUMENT_METRICS, LEVELS, Similarity
from .prompts import read_prompts
from .scorer import MultiApiScorer, gold_function_calls, has_gold_arguments

_TOOLSET = "catalogue"
_DEFAULT_GROUP_SIZE = 25
_AUTHORS_PROMPTS_FILE = "huggingface_prompts.jsonl"
# On prompts that name no file, a model that asks for one would fail invocation.
_USE_PLACEHOLDERS = "This user cannot answer questions. Where a value is missing, call the API with a placeholder."

_AUTHORS_NOTE = "The groups, the kinds of argument and the measures' settings are ours: do not compare with the paper."
_APIBENCH_NOTE = (
    "These are substitute prompts from APIBench on MultiAPI's catalogue. They are not MultiAPI's prompts, "
    "and these are not MultiAPI scores."
)
_BUNDLED_NOTE = "The {} are model-written. They are not MultiAPI's, and these are not MultiAPI scores."
_CUSTOM_NOTE = "These are your own dialogues under MultiAPI's method, and not MultiAPI scores."
_ALTERNATIVES_NOTE = (
    "MultiAPI's method has rules of its own: gold's accept, optional, match, any_order and no_call do not count."
)


class _Expects(Struct, forbid_unknown_fields=True):
    """What a dialogue may give under `expects` with this method."""

    concepts: list[str] = []
    domains: dict[str, str] = {}
    arguments: bool = True


@dataclass(frozen=True, kw_only=True)
class MultiApiDataset(Dataset):
    has_stub_tools = True

    settings: Settings
    domains: Mapping[str, Mapping[str, str]]
    """Each function's domain, by toolset."""
    similarity: Similarity | None
    notes: tuple[str, ...]

    def is_scored(self, dialogue: Dialogue) -> bool:
        return bool(gold_function_calls(dialogue)) or (not dialogue.calls and self.settings.mode == "free")

    def choose_tools(self) -> "MultiApiDataset":
        if self.settings.of(MultiApiOptions).offer != "search":
            return self
        dialogues = [_with_search_only(dialogue, self.toolset(dialogue)) for dialogue in self.dialogues]
        return dataclasses.replace(self, dialogues=dialogues)

    def retrieval_query(self, dialogue: Dialogue) -> tuple[str, Collection[str]] | None:
        """Only a dialogue of one prompt has one. Where gold searches, its own queries test the retriever."""
        user_turns = [turn for turn in dialogue.turns if isinstance(turn, UserTurn)]
        names = {call.name for call in dialogue.calls}
        return (user_turns[0].text, names) if len(user_turns) == 1 and SEARCH not in names else None

    def build_suite(self, settings: Settings) -> Suite:
        return new_suite(
            self,
            info=SuiteInfo(metric="function", leading=(*LEVELS, *ARGUMENT_METRICS), notes=self.notes),
            scorer=MultiApiScorer(
                self.toolset, domains=self.domains, similarity=self.similarity, dialogue_ids=self.by_id
            ),
            adapt_observation=self._adapt_observation,
            prepare=self._load_similarity_model,
        )

    def _load_similarity_model(self) -> None:
        if self.similarity:
            self.similarity("load", "load")

    def _adapt_observation(self, observation: Observation, dialogue: Dialogue) -> Observation:
        options, guidance = self.settings.of(MultiApiOptions), [observation.guidance]
        if options.domain_descriptions:
            guidance.append(_describe_domains(self.domains[dialogue.toolset]))
        if not has_gold_arguments(dialogue):
            guidance.append(_USE_PLACEHOLDERS)
        return replace(
            observation,
            # Whether the model calls at all is the first level, so it is never told that a call is due.
            wants="either" if observation.wants == "call" else observation.wants,
            examples=(_few_shot_examples(),) if options.in_context else (),
            guidance="\n\n".join(filter(None, guidance)),
        )


def read_dataset(settings: Settings) -> MultiApiDataset:
    """`--suite multiapi`: the authors' catalogue, with their prompts, the user's, or else those from APIBench."""
    hint = "--suite multiapi-style needs no download."
    folder = find_data("multiapi", "MultiAPI", settings.data, DEFINITIONS_FILE, hint)
    functions, given = read_catalogue(folder), settings.of(MultiApiOptions).prompts
    if given or (folder / _AUTHORS_PROMPTS_FILE).exists():
        path = Path(given or folder / _AUTHORS_PROMPTS_FILE)
        provenance, note = f"prompts of {path.name}", _AUTHORS_NOTE
    elif (path := folder / APIBENCH_PROMPTS_FILE).exists():
        provenance, note = "stand-in prompts", _APIBENCH_NOTE
    else:
        raise FileError(folder, "there are no prompts here; run `goldcall data fetch multiapi`, or pass --prompts FILE")
    changed = ChangedFiles(MANIFEST, folder, lambda name: name != APIBENCH_PROMPTS_FILE or note == _APIBENCH_NOTE)
    return _read_prompt_dataset("multiapi", functions, path, settings, provenance, f"{note} {changed.note}".strip())


def read_bundled(settings: Settings) -> MultiApiDataset:
    """`--suite multiapi-style`."""
    if settings.data and settings.suite == "multiapi-style":
        raise UserError("multiapi-style is bundled, so it takes no --data. Did you mean --suite multiapi?")
    options, functions = settings.of(MultiApiOptions), read_functions(BUNDLED_FOLDER / "functions.jsonl")
    if options.prompts:
        path = Path(options.prompts)
        provenance, note = f"prompts of {path.name}", _BUNDLED_NOTE.format("functions")
    else:
        path = BUNDLED_FOLDER / ("sequences.jsonl" if options.sequences else "prompts.jsonl")
        provenance, note = "model-written", _BUNDLED_NOTE.format("functions and prompts")
    return _read_prompt_dataset("multiapi-style", functions, path, settings, provenance, note)


def adopt(dataset: Dataset, settings: Settings) -> MultiApiDataset:
    """`--method multiapi`: score a user's own dialogues at the four levels."""
    options, dialogues = settings.of(MultiApiOptions), dataset.dialogues
    if options.prompts or options.field:
        raise UserError("--prompts and --field are for --suite multiapi and multiapi-style.")
    if options.sequences:
        dialogues = [dialogue for dialogue in dialogues if len(gold_function_calls(dialogue)) > 1]
    if not dialogues:
        raise UserError(f"No dialogue of {dataset.name} has two calls, which --sequences needs.")
    if checked := next((dialogue for dialogue in dialogues if dialogue.has_checks or dialogue.allow), None):
        raise UserError(f"{checked.id} has checks or allowed tools, which MultiAPI's method would ignore.")
    notes = [f"{dataset.note} {_CUSTOM_NOTE}".lstrip()]
    if any(map(_accepts_alternatives, dialogues)):
        notes.append(_ALTERNATIVES_NOTE)
    provenance = ", ".join(filter(None, [dataset.provenance, "MultiAPI's method"]))
    return _apply_method(dataclasses.replace(dataset, dialogues=dialogues, provenance=provenance), settings, notes)


def _read_prompt_dataset(
    name: str, functions: Mapping[str, Function], path: Path, settings: Settings, provenance: str, note: str
) -> MultiApiDataset:
    options = settings.of(MultiApiOptions)
    prompts = read_prompts(path, functions, options.field)
    dialogues = [
        replace(dialogue, turns=with_stub_results(dialogue.turns), toolset=_TOOLSET)
        for dialogue in prompts.dialogues
        if (len(dialogue.calls) > 1) == options.sequences
    ]
    if not dialogues and options.sequences:
        raise FileError(path, "no prompt here has two calls, which --sequences needs; multiapi-style has some")
    if not dialogues:
        raise FileError(path, "every prompt here has several calls; add --sequences")

    notes = [note]
    if left_out := len(prompts.dialogues) - len(dialogues):
        notes.append(f"Prompts left out: {left_out}. --sequences runs those with several calls, and only those.")
    if count := sum(not has_gold_arguments(dialogue) for dialogue in dialogues):
        notes.append(
            f"{count} of the {len(dialogues)} prompts have no gold arguments, so their arguments are not scored."
        )
        if path.name != Path(APIBENCH_PROMPTS_FILE).name:
            notes.append(f"The fields found are {', '.join(prompts.fields)}; --field arguments=FIELD names another.")
    # These may be slips in the file. They are not refused, since the catalogue has errors of its own.
    if undeclared := _find_undeclared_arguments(dialogues, functions):
        notes.append(
            "Gold arguments that their function does not declare are scored too: "
            f"{len(undeclared)}, such as {undeclared[0]}."
        )

    toolset = build_stub_toolset(functions)
    toolsets = {_TOOLSET: with_search(toolset, Bm25Retriever(toolset))}
    return _apply_method(
        Dataset(name=name, dialogues=dialogues, toolsets=toolsets, provenance=provenance), settings, notes
    )


def _find_undeclared_arguments(dialogues: Sequence[Dialogue], functions: Mapping[str, Function]) -> list[str]:
    return [
        f"{name} in {dialogue.id}"
        for dialogue in dialogues
        for call in dialogue.calls
        for name, value in call.arguments.items()
        if value is not None and name not in functions[call.name].tool.parameters["properties"]
    ]


def _accepts_alternatives(dialogue: Dialogue) -> bool:
    return (
        any(len(group) > 1 for group in dialogue.call_groups)
        or any(call.has_alternatives for call in dialogue.calls)
        or bool(dialogue.calls and dialogue.no_calls)
    )


def _apply_method(dataset: Dataset, settings: Settings, notes: list[str]) -> MultiApiDataset:
    options = settings.of(MultiApiOptions)
    if options.offer == "search" and settings.search == "off":
        raise UserError("--offer search needs API Search: with --search off, only the gold function would be listed.")
    if options.offer == "search" and (options.group_size or settings.seed):
        raise UserError("--offer search makes no groups, so it has no use for --group-size or --seed.")
    if options.similarity_model and not options.similarity:
        raise UserError("--similarity-model needs --similarity.")
    toolsets = {dialogue.toolset: dataset.toolset(dialogue) for dialogue in dataset.dialogues}
    declared_domains = _read_declared_domains(dataset)
    groups = {
        name: _split_into_groups(toolset.apis.keys() - {SEARCH}, options.group_size, settings.seed)
        for name, toolset in toolsets.items()
    }
    dialogues = [
        _with_group(dialogue, groups[dialogue.toolset]) if _needs_group(dialogue, settings) else dialogue
        for dialogue in dataset.dialogues
    ]
    grouped = any(new.tools != old.tools for new, old in zip(dialogues, dataset.dialogues, strict=True))
    similarity, similarity_note = _choose_similarity(options)
    return MultiApiDataset(
        name=dataset.name,
        dialogues=dialogues,
        toolsets=dataset.toolsets,
        provenance=dataset.provenance,
        settings=settings,
        domains={name: _function_domains(toolset, declared_domains) for name, toolset in toolsets.items()},
        similarity=similarity,
        notes=(*notes, *_protocol_notes(settings, dialogues, grouped), similarity_note),
    )


def _choose_similarity(options: MultiApiOptions) -> tuple[Similarity | None, str]:
    """The embedding model for concept arguments, if there is one, and a note that says so."""
    if not options.similarity:
        return None, "concept_cosine is not available: it needs --similarity and the embeddings extra."
    if not CosineSimilarity.installed():
        return None, "concept_cosine is not available: it needs the embeddings extra, which is not installed."
    cosine = CosineSimilarity(options.similarity_model)
    return cosine, f"concept_cosine is by {cosine.model}."


def _protocol_notes(settings: Settings, dialogues: Sequence[Dialogue], grouped: bool) -> Iterator[str]:
    options = settings.of(MultiApiOptions)
    if options.offer == "search" and settings.mode == "teacher":
        yield "Teacher-forced, a function is chosen after gold's search for the user's words, which may miss it."
    elif grouped:
        size = options.group_size or _DEFAULT_GROUP_SIZE
        yield f"Functions are offered in groups of at most {size}, shuffled with seed {settings.seed}."
    variants = {
        "in-context examples": options.in_context,
        "domain descriptions": options.domain_descriptions,
        "sequences, scored per step": options.sequences,
    }
    if enabled := [name for name, is_on in variants.items() if is_on]:
        yield f"Variants: {'; '.join(enabled)}."
    if settings.mode == "teacher" and (left_out := sum(not dialogue.calls for dialogue in dialogues)):
        yield f"Prompts that expect no call are asked only with --mode free. Left out: {left_out}."


def _read_declared_domains(dataset: Dataset) -> dict[str, str]:
    """The domains that dialogues give under `expects`, by function. Each holds for the whole suite."""
    declared: dict[str, str] = {}
    for dialogue in dataset.dialogues:
        try:
            expects = convert(dialogue.expects, _Expects)
        except ValidationError as error:
            keys = ", ".join(_Expects.__struct_fields__)
            raise FileError(dataset.name, f"{dialogue.id}: under this method expects takes {keys}: {error}") from None
        apis = dataset.toolset(dialogue).apis
        for name, domain in expects.domains.items():
            if name not in apis:
                raise FileError(dataset.name, f"{dialogue.id}: there is no API {name}.{did_you_mean(name, apis)}")
            if declared.setdefault(name, domain) != domain:
                raise FileError(dataset.name, f"{dialogue.id}: an earlier dialogue puts {name} in {declared[name]}")
    return declared


def _function_domains(toolset: Toolset, declared: Mapping[str, str]) -> dict[str, str]:
    """Unless a dialogue or the catalogue gives one, a tool's domain is the pack or file that defines it."""
    catalogue: Mapping[str, Any] = toolset.tables.get(DOMAINS_TABLE, {})
    return {
        name: declared.get(name) or catalogue.get(name) or api.domain
        for name, api in toolset.apis.items()
        if name != SEARCH
    }


def _split_into_groups(names: Iterable[str], max_size: int | None, seed: int) -> list[list[str]]:
    """Split into groups of near-equal size. A hash does the shuffling, so that it is the same in every Python."""
    shuffled = sorted(names, key=lambda name: hashlib.sha256(f"{seed} {name}".encode(errors="replace")).digest())
    count = math.ceil(len(shuffled) / (max_size or _DEFAULT_GROUP_SIZE))
    return [shuffled[start::count] for start in range(count)]


def _needs_group(dialogue: Dialogue, settings: Settings) -> bool:
    """By default a user's own list of tools is kept, unless it leaves the model nothing to choose."""
    if offer := settings.of(MultiApiOptions).offer:
        return offer == "groups"  # `choose_tools` handles "search", once the retriever is known
    called = {call.name for call in dialogue.calls}
    has_choice = not set(dialogue.tools) <= called or SEARCH in {*called, *dialogue.tools}
    return not has_choice or settings.search == "off"


def _with_group(dialogue: Dialogue, groups: Sequence[Sequence[str]]) -> Dialogue:
    """Give the dialogue its first gold function's group. Any other gold functions replace the group's last members."""
    turns = tuple(turn for turn in dialogue.turns if not _is_search_turn(turn))
    needed = list(dict.fromkeys(call.name for call in dialogue.calls if call.name != SEARCH))
    group = next(group for group in groups if not needed or needed[0] in group)
    others = [name for name in group if name not in needed][: max(0, len(group) - len(needed))]
    return replace(dialogue, turns=turns, tools=tuple(sorted([*needed, *others])))


def _with_search_only(dialogue: Dialogue, toolset: Toolset) -> Dialogue:
    """Make API Search the only tool, and add a gold search before each exchange's calls if there is none.

    Gold searches for the user's own words: a function's description would find it every time, and test nothing.
    """
    if any(map(_is_search_turn, dialogue.turns)):
        return replace(dialogue, tools=(SEARCH,))
    turns: list[Turn] = []
    for user_turns, gold_turns in exchanges(dialogue):
        turns += user_turns
        if any(isinstance(turn, ToolCalls) for turn in gold_turns):
            search = Call(SEARCH, {"keywords": " ".join(turn.text for turn in user_turns)})
            turns.append(ToolCalls((search,), (Sandbox(toolset).run(search),)))
        turns += gold_turns
    return replace(dialogue, turns=tuple(turns), tools=(SEARCH,))


def _is_search_turn(turn: Turn) -> bool:
    return isinstance(turn, ToolCalls) and turn.calls[0].name == SEARCH


@cache
def _few_shot_examples() -> Observation:
    """An instruction and its call for each domain. Their functions are in no catalogue, so they give no answer away."""
    json_types = {str: "string", float: "number"}
    turns: list[Turn] = []
    tools = []
    for _, row in read_rows(BUNDLED_FOLDER / "examples.jsonl"):
        call = Call(row["function"], row["arguments"])
        turns += [UserTurn(row["prompt"]), ToolCalls((call,)), AssistantMessage("That is done.")]
        properties = {name: {"type": json_types[type(value)]} for name, value in call.arguments.items()}
        schema = {"type": "object", "properties": properties, "required": list(properties)}
        tools.append(Tool(call.name, row["description"], schema))
    return Observation(with_stub_results(turns), tuple(sorted(tools, key=lambda tool: tool.name)))


def _describe_domains(domain_by_function: Mapping[str, str]) -> str:
    """The text of `--domain-descriptions`. A domain that is not one of the paper's lists its functions instead."""
    lines = ["The APIs fall into these domains. Decide which one the task is in before you choose an API."]
    for domain in sorted(set(domain_by_function.values())):
        members = ", ".join(sorted(name for name in domain_by_function if domain_by_function[name] == domain))
        lines.append(f"- {domain}: {DOMAIN_DESCRIPTIONS.get(domain, members)}")
    return "\n".join(lines)
