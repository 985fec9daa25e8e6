"""Making the suite from a catalogue and a prompt file, or from a user's own dialogues."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, ValidationError, convert

from goldcall.apis import Bm25Retriever, CosineSimilarity, Toolset, with_search
from goldcall.dialogues import SEARCH, Dialogue, FileError, UserError, did_you_mean, multiapi

from ...settings import Settings
from ...suite import Dataset
from .levels import Similarity
from .offering import deal, in_group
from .options import MultiApiOptions
from .pairing import function_calls
from .stubs import DOMAINS, WORLD, in_stub_world, stub_world
from .suite import MultiApi

_GROUP_SIZE = 25
_STRICTER = (
    "MultiAPI's method has rules of its own: gold's accept, optional, match, any_order and no_call do not count."
)
_OWN = "These are your own dialogues under MultiAPI's method, and not MultiAPI scores."


class _Expects(Struct, forbid_unknown_fields=True):
    concepts: list[str] = []
    domains: dict[str, str] = {}
    arguments: bool = True


def from_prompts(
    name: str, functions: Mapping[str, multiapi.Function], path: Path, settings: Settings, provenance: str, note: str
) -> MultiApi:
    prompts = multiapi.read_prompts(path, functions, settings.of(MultiApiOptions).field)
    kept = [each for each in prompts.dialogues if (len(each.calls) > 1) == settings.of(MultiApiOptions).sequences]
    if not kept and settings.of(MultiApiOptions).sequences:
        raise FileError(path, "no prompt here has two calls, which --sequences needs; multiapi-style has some")
    if not kept:
        raise FileError(path, "every prompt here has several calls; add --sequences")
    notes = [note]
    if left := len(prompts.dialogues) - len(kept):
        notes.append(f"Prompts left out: {left}. --sequences runs those with several calls, and only those.")
    if bare := sum(each.expects.get("arguments") is False for each in kept):
        notes.append(f"{bare} of the {len(kept)} prompts have no gold arguments, so their arguments are not scored.")
    if bare and path.name != Path(multiapi.STAND_INS).name:
        notes.append(f"The fields found are {', '.join(prompts.fields)}; --field arguments=FIELD names another.")
    notes += _undeclared(kept, functions)
    toolset = stub_world(functions)
    plain = Dataset(
        name=name, dialogues=[*map(in_stub_world, kept)], toolsets={WORLD: with_search(toolset, Bm25Retriever(toolset))}
    )
    return _assembled(plain, settings, provenance, notes)


def _undeclared(dialogues: Sequence[Dialogue], functions: Mapping[str, multiapi.Function]) -> Iterator[str]:
    """They may be slips in the file. They are not refused, since the catalogue has faults of its own."""
    strays = [
        f"{name} in {dialogue.id}"
        for dialogue in dialogues
        for call in dialogue.calls
        for name, value in call.arguments.items()
        if value is not None and name not in functions[call.name].tool.parameters["properties"]
    ]
    if strays:
        yield f"Gold arguments that their function does not declare are scored too: {len(strays)}, such as {strays[0]}."


def adopt(suite: Dataset, settings: Settings) -> MultiApi:
    """A user's own dialogues, scored at the four levels."""
    if settings.of(MultiApiOptions).prompts or settings.of(MultiApiOptions).field:
        raise UserError("--prompts and --field are for --suite multiapi and multiapi-style.")
    kept = [
        each for each in suite.dialogues if len(function_calls(each)) > 1 or not settings.of(MultiApiOptions).sequences
    ]
    if not kept:
        raise UserError(f"No dialogue of {suite.name} has two calls, which --sequences needs.")
    plain = Dataset(name=suite.name, dialogues=kept, toolsets=suite.toolsets)
    notes = [f"{suite.note} {_OWN}".lstrip(), *[_STRICTER] * any(map(_has_latitude, kept))]
    return _assembled(plain, settings, ", ".join(filter(None, [suite.provenance, "MultiAPI's method"])), notes)


def _has_latitude(dialogue: Dialogue) -> bool:
    grouped = any(len(group) > 1 for group in dialogue.call_groups)
    return (
        grouped or any(call.has_alternatives for call in dialogue.calls) or bool(dialogue.calls and dialogue.no_calls)
    )


def _assembled(suite: Dataset, settings: Settings, provenance: str, notes: list[str]) -> MultiApi:
    if settings.of(MultiApiOptions).offer == "search" and settings.search == "off":
        raise UserError("--offer search needs API Search: --search off would hand over the right function alone.")
    if settings.of(MultiApiOptions).offer == "search" and (settings.of(MultiApiOptions).group_size or settings.seed):
        raise UserError("--offer search deals no groups, so it has no use for --group-size or --seed.")
    if settings.of(MultiApiOptions).similarity_model and not settings.of(MultiApiOptions).similarity:
        raise UserError("--similarity-model needs --similarity.")
    used = {each.toolset: suite.toolset(each) for each in suite.dialogues}
    named = _named_domains(suite)
    dealt = {
        key: deal(toolset.apis.keys() - {SEARCH}, settings.of(MultiApiOptions).group_size or _GROUP_SIZE, settings.seed)
        for key, toolset in used.items()
    }
    dialogues = [_offered(each, dealt[each.toolset], settings) for each in suite.dialogues]
    grouped = any(new.tools != old.tools for new, old in zip(dialogues, suite.dialogues, strict=True))
    similarity, measured = _similarity(settings)
    return MultiApi(
        name=suite.name,
        dialogues=dialogues,
        toolsets=suite.toolsets,
        provenance=provenance,
        remarks=(*notes, *_protocol(settings, dialogues, grouped), measured),
        domains={key: _domains(toolset, named) for key, toolset in used.items()},
        similarity=similarity,
        settings=settings,
    )


def _offered(dialogue: Dialogue, groups: Sequence[Sequence[str]], settings: Settings) -> Dialogue:
    """A user's own list of APIs stands, unless it leaves nothing to choose."""
    if settings.of(MultiApiOptions).offer == "search":  # `MultiApi.offering` sees to it, once the retriever is chosen
        return dialogue
    called = {call.name for call in dialogue.calls}
    has_choice = not set(dialogue.tools) <= called or SEARCH in {*called, *dialogue.tools}
    return (
        dialogue
        if has_choice and settings.search != "off" and not settings.of(MultiApiOptions).offer
        else in_group(dialogue, groups)
    )


def _named_domains(suite: Dataset) -> dict[str, str]:
    """The domains that dialogues give in `expects`. Each holds for the whole suite."""
    named: dict[str, str] = {}
    for dialogue in suite.dialogues:
        expects, apis = _expects(dialogue, suite.name), suite.toolset(dialogue).apis
        for name, domain in expects.domains.items():
            if name not in apis:
                raise FileError(suite.name, f"{dialogue.id}: there is no API {name}.{did_you_mean(name, apis)}")
            if named.setdefault(name, domain) != domain:
                raise FileError(suite.name, f"{dialogue.id}: an earlier dialogue puts {name} in {named[name]}")
    return named


def _expects(dialogue: Dialogue, source: str) -> _Expects:
    try:
        return convert(dialogue.expects, _Expects)
    except ValidationError as error:
        takes = ", ".join(_Expects.__struct_fields__)
        raise FileError(source, f"{dialogue.id}: under this method expects takes {takes}: {error}") from None


def _domains(toolset: Toolset, named: Mapping[str, str]) -> dict[str, str]:
    """Where nothing says otherwise, an API's domain is the pack or file that defines it."""
    listed: Mapping[str, Any] = toolset.tables.get(DOMAINS, {})
    return {
        name: named.get(name) or listed.get(name) or api.domain for name, api in toolset.apis.items() if name != SEARCH
    }


def _similarity(settings: Settings) -> tuple[Similarity | None, str]:
    if not settings.of(MultiApiOptions).similarity:
        return None, "concept_cosine is not available: it needs --similarity and the embeddings extra."
    if not CosineSimilarity.installed():
        return None, "concept_cosine is not available: it needs the embeddings extra, which is not installed."
    cosine = CosineSimilarity(settings.of(MultiApiOptions).similarity_model)
    return cosine, f"concept_cosine is by {cosine.model}."


def _protocol(settings: Settings, dialogues: Sequence[Dialogue], grouped: bool) -> Iterator[str]:
    if settings.of(MultiApiOptions).offer == "search" and settings.mode == "teacher":
        yield "Teacher-forced, a function is chosen after gold's search for the user's words, which may miss it."
    elif grouped:
        size = settings.of(MultiApiOptions).group_size or _GROUP_SIZE
        yield f"Functions are offered in groups of at most {size}, dealt with seed {settings.seed}."
    switches = {
        "in-context examples": settings.of(MultiApiOptions).in_context,
        "domain descriptions": settings.of(MultiApiOptions).domain_descriptions,
        "sequences, scored per step": settings.of(MultiApiOptions).sequences,
    }
    if on := [name for name, chosen in switches.items() if chosen]:
        yield f"Variants: {'; '.join(on)}."
    if settings.mode == "teacher" and (callless := sum(not each.calls for each in dialogues)):
        yield f"Prompts that expect no call are asked only with --mode free. Left out: {callless}."
