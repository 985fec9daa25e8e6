"""Resuming a run that 0.1.0 began. It goes on with the dialogues, tools and prompts that its paid replies answered."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from goldcall.apis import Toolset
from goldcall.dialogues import Dialogue, Tool, UserTurn
from goldcall.store import Header, Inputs

from ..selection import stamp_suite_files
from ..settings import Settings
from ..suite import Dataset, Suite
from ..suites import benchmarks
from .header import are_identical, stored_settings


def restore_suite(header: Header, settings: Settings, suite: Suite) -> Suite:
    """The suite with goldcall's own changes since 0.1.0 undone, for a run which that release began.

    A user's own changes to requests, gold calls or tools are kept, so that the run is refused as usual.
    """
    dataset, stored = dataclasses.replace(suite.dataset, has_first_prompts=True), header.inputs
    bundled = is_bundled(settings)
    same_ids = [dialogue.id for dialogue in stored.dialogues] == [*dataset.by_id]
    same_tasks = same_ids and (bundled or are_identical(_tasks(stored.dialogues), _tasks(dataset.dialogues)))
    if same_tasks or (stored.tools.keys() <= dataset.toolsets.keys() and _has_untouched_files(header, settings)):
        dataset = dataclasses.replace(restore_definitions(dataset, stored, bundled), dialogues=stored.dialogues)
    return dataset.build_suite(settings)


def _has_untouched_files(header: Header, settings: Settings) -> bool:
    """Whether the user's files are older than the run. Any difference is then in how they are read, as in chat logs."""
    if any(header.settings.get(key) != stored_settings(settings)[key] for key in ("suite", "apis")):
        return False
    times = [nanoseconds / 1e9 for nanoseconds, _ in stamp_suite_files(settings).values()]
    with suppress(ValueError):
        return Path(settings.suite).is_file() and max(times) < datetime.fromisoformat(header.created).timestamp()
    return False


def restore_definitions(dataset: Dataset, stored: Inputs, bundled: bool = False) -> Dataset:
    """The dataset with its tools described as 0.1.0 described them."""
    toolsets = {
        key: _restore_tools(toolset, stored.tools.get(key, ()), bundled) for key, toolset in dataset.toolsets.items()
    }
    return dataclasses.replace(dataset, toolsets=toolsets)


def is_bundled(settings: Settings) -> bool:
    benchmark = benchmarks().get(settings.suite)
    return bool(benchmark and not benchmark.public and not settings.data)


def _tasks(dialogues: Sequence[Dialogue]) -> list[Any]:
    """What the user says and gold calls. The rest, such as results and available tools, is partly goldcall's work."""
    return [
        [
            dialogue.system,
            [turn.text for turn in dialogue.turns if isinstance(turn, UserTurn)],
            [(call.name, call.arguments, call.accepts, call.optional) for call in dialogue.calls],
        ]
        for dialogue in dialogues
    ]


def _restore_tools(toolset: Toolset, stored: Sequence[Tool], bundled: bool) -> Toolset:
    """A user's own tool is restored only if it differs in what 0.1.0 misread: see `_as_released`."""
    restored = {
        tool.name: dataclasses.replace(api, tool=tool)
        for tool in stored
        if (api := toolset.apis.get(tool.name))
        and not are_identical(tool, api.tool)
        and (bundled or _as_released(tool) == _as_released(api.tool))
    }
    return dataclasses.replace(toolset, apis={**toolset.apis, **restored}) if restored else toolset


def _as_released(tool: Tool) -> Tool:
    """Leave out `strict`, the order of enums, what is required, and read-only fields."""
    return replace(tool, parameters=_simplify_schema(tool.parameters), strict=False)


def _simplify_schema(schema: Any, key: str = "") -> Any:
    if isinstance(schema, dict):
        return {
            name: _simplify_schema(part, name)
            for name, part in schema.items()
            if not (part.get("readOnly") if isinstance(part, dict) else name == "required")
        }
    if isinstance(schema, list):
        return sorted(schema, key=repr) if key == "enum" else list(map(_simplify_schema, schema))
    return schema
