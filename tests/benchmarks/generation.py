"""`goldcall generate` at the size of API-Bank's training set, against scripted agents, with three kills."""

import json
import sys
import time

from _rig import API_BANK, HERE, Rig, Rows

_DIALOGUES, _DOMAINS = 1888, 1000
_IN_FLIGHT = 32
_FAULTS = 0.25
_KILLS = (500, 3000, 6000)
"""After so many requests: the first among the APIs, the others among the dialogues."""


def measure(rig: Rig) -> Rows:
    sys.path.append(str(HERE.parent))
    from support.agents import Agents
    from support.server import Server

    goldcall = (sys.executable, "-m", "goldcall")
    with Server(agents := Agents(_FAULTS)) as server:
        command = [*goldcall, "generate", "--model", "scripted", "--api-base", server.url, "--out", "made", "--json"]
        command += ["--dialogues", _DIALOGUES, "--domains", _DOMAINS, "--concurrency", _IN_FLIGHT]
        command += ["--price", "0.15,0.60", "--avoid", f"api-bank={API_BANK[-1]}"]
        began = time.perf_counter()
        for requests in _KILLS:
            process = rig.start(command)
            while len(server.requests) < requests and process.poll() is None:
                time.sleep(0.01)
            assert process.poll() is None, "the generation ended before it was killed"
            process.kill()
            process.wait()
        last = rig.measure(command)
        wall, report, sent = time.perf_counter() - began, last.json, len(server.requests)
    answers = sum(usage["answers"] for usage in report["agents"].values())
    ids = [json.loads(line)["id"] for line in (rig.folder / "made" / "dialogues.jsonl").read_text().splitlines()]
    yield "Dialogues in the file, and distinct ids", f"{len(ids)}, {len(set(ids))}"
    yield "Calls, and searches among them", f"{report['calls']}, {report['searches']}"
    yield "Domains and APIs", f"{report['domains']['kept']}, {report['apis']['kept']}"
    yield "Domains and APIs in a dialogue", f"{len(report['spread']['domains'])}, {len(report['spread']['apis'])}"
    yield "Levels", str(report["spread"]["levels"])
    yield "Faults that the script wrote", str(dict(agents.made.most_common()))
    yield "Dialogues dropped", str(report["dropped"])
    yield f"Requests sent again after {len(_KILLS)} kills", f"{sent - answers}, beside {answers} stored answers"
    yield "Tokens in and out", "{input_tokens}, {output_tokens}".format(**report["usage"])
    yield "Wall time of all four starts, and memory of the last", f"{wall:.0f} s, {last.megabytes:.0f} MB"
    for mode in ("teacher", "free"):
        summary = rig.measure(
            [*goldcall, "--batch", "--suite", "made", "--model", "gold", "--mode", mode, "--json"]
        ).json
        score = next(row for row in summary["scores"] if (row["group"], row["metric"]) == ("all", "accuracy"))
        yield f"Accuracy of the scripted gold, {mode}", f"{score['value']:.2%} of {score['n']}"
