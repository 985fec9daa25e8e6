"""Writing a dialogue in goldcall's own format, so that `read_dialogues` reads the same back."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .errors import FileError
from .own_format import VERSION, plain_scalar
from .types import Act, Dialogue, Say, Turn, User

_SURROGATE = re.compile("[\ud800-\udfff]")


def write_dialogue(path: Path, dialogue: Dialogue, origin: str) -> None:
    """Write a new file; one that exists is left alone. Only recorded results are written, as the rest can be rerun."""
    written = {
        "id": dialogue.id,
        "world": dialogue.world,
        **({"group": dialogue.group} if dialogue.group else {}),
        **({"clock": dialogue.clock.isoformat(" ", "minutes")} if dialogue.clock else {}),
        "tools": list(dialogue.tools),
        "turns": [row for turn in dialogue.turns for row in _rows(turn)],
    }
    # JSON is YAML too. Going through it also unshares values, which YAML would write as aliases.
    text = _SURROGATE.sub(
        "\ufffd", json.dumps({"version": VERSION, "origin": origin, "dialogues": [written]}, ensure_ascii=False)
    )
    text = f"{text}\n" if path.suffix in (".json", ".jsonl") else _as_yaml(json.loads(text))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise FileError(path, "this exists already; choose another name") from None
    except OSError as error:
        raise FileError(path, str(error.strerror)) from None


def _rows(turn: Turn) -> Iterator[dict[str, Any]]:
    if isinstance(turn, User):
        yield {"user": turn.text}
    elif isinstance(turn, Say):
        yield {"say": turn.text}
    elif isinstance(turn, Act):
        for number, (call, result) in enumerate(zip(turn.calls, turn.results, strict=True)):
            row: dict[str, Any] = {"call": call.name, "arguments": call.arguments}
            if turn.thought and not number:
                row["thought"] = turn.thought
            if result.origin != "sandbox":
                row |= {"result": result.output} if result.error is None else {"error": result.error}
            yield row


def _as_yaml(data: Any) -> str:
    import yaml

    class Dumper(yaml.SafeDumper):
        pass

    def text(dumper: Dumper, value: str) -> yaml.ScalarNode:
        # PyYAML quotes by YAML 1.1, which leaves out some of what we would read as a number, such as 1e5.
        plain = plain_scalar(value) == value and value.isprintable()
        return dumper.represent_scalar("tag:yaml.org,2002:str", value, None if plain else '"')

    Dumper.add_representer(str, text)
    return yaml.dump(data, Dumper=Dumper, allow_unicode=True, sort_keys=False, width=110)
