"""A scripted stub of the five agents, as a handler for the loopback server.

It works from the built-in prompts alone, and fills templates with made-up words. What it writes shows that the
pipeline works, and nothing about a real model.
"""

import json
import random
import re
import threading
from collections import Counter

_OPENINGS = {"Propose": "proposer", "Design": "designer", "Invent": "planner", "Write": "writer", "Test": "tester"}
FAULTS = ("unreadable", "bad_arguments", "bad_result", "ungrounded", "search_miss", "unknown_api", "rejected")
_MARK = "Badly"


def prompt_of(body):
    return body["messages"][-1]["content"]


def agent_of(body):
    return _OPENINGS[prompt_of(body).split()[0]]


class Agents:
    """`faults` is the share of dialogues that get one of FAULTS. `made` counts those by kind."""

    def __init__(self, faults=0.0, seed=0):
        self._faults, self._rng, self._lock = faults, random.Random(seed), threading.Lock()
        self.made = Counter()

    def __call__(self, body):
        with self._lock:
            answer = getattr(self, agent_of(body))(prompt_of(body))
        return answer if isinstance(answer, str) else json.dumps(answer)

    def proposer(self, prompt):
        names = [self._word().title() for _ in range(int(_line(prompt, "Number of domains")))]
        return {"domains": [{"name": name, "description": f"Hiring a {name.lower()}."} for name in names]}

    def designer(self, prompt):
        noun = _line(prompt, "Domain").partition(".")[0]
        thing, key = noun.lower(), _field(f"{noun.lower()}_id")
        apis = [
            _api(f"Find{noun}", f"Finds a {thing} in a town.", [_field("town")], [key]),
            _api(f"Hire{noun}", f"Hires a {thing}.", [key, _field("days", "integer")], [_field("receipt")]),
            _api(f"Rate{noun}", f"Rates a {thing}.", [key, _field("stars", "integer")], [_field("status")]),
        ]
        return {"apis": apis[: 3 if self._rng.random() < 0.15 else 2]}

    def planner(self, prompt):
        apis, level = _apis(prompt), int(_line(prompt, "Preferred level"))
        first = next((api for api in apis if api["name"] == _line(prompt, "The task must use")), None)
        picked = [first or (apis[0] if level == 3 else self._rng.choice(apis))]
        picked += [api for api in apis if api not in picked][: level == 3]
        given, returned = {}, set()
        for api in picked:
            wanted = {name: field for name, field in api["input_parameters"].items() if name not in returned}
            given |= {name: self._value(field) for name, field in wanted.items()}
            returned |= {*api["output_parameters"]}
        values = ", ".join(f"{name} = {json.dumps(value)}" for name, value in given.items())
        request = f"{self._word().title()} {self._word()} {self._word()} {self._word()}: {values}"
        return {"level": level, "apis": [api["name"] for api in picked], "request": request}

    def writer(self, prompt):
        level, real = int(_line(prompt, "Level")), "The calls really run." in prompt
        known = {name: json.loads(value) for name, value in re.findall(r'(\w+) = ("[^"]*"|[\w.]+)', prompt)}
        for result in re.findall(r"^Result: (\{.*)", prompt, re.MULTILINE):
            known |= json.loads(result)
        calls = []
        for api in _apis(prompt):
            if f"Call: [{api['name']}(" not in prompt:
                call = {"api": api["name"], "arguments": {name: known.get(name) for name in api["input_parameters"]}}
                result = {name: self._value(field) for name, field in api["output_parameters"].items()}
                calls.append(call | {"search": api["description"]} if level > 1 else call)
                calls[-1] |= {} if real else {"result": result or {"status": "done"}}
                known |= result
        exchange = {"calls": calls[:1] if real else calls, "reply": f"That is done, {self._word()}.", "user": ""}
        if calls and self._rng.random() < self._faults:
            return self._add_defect(exchange, level)
        return {"exchanges": [exchange]}

    def tester(self, prompt):
        bad = f"Assistant: {_MARK}" in prompt
        return {"reason": "The reply is untrue." if bad else "It is sound.", "verdict": "wrong" if bad else "keep"}

    def _add_defect(self, exchange, level):
        fault = self._rng.choice([name for name in FAULTS if level > 1 or name != "search_miss"])
        self.made[fault] += 1
        call = exchange["calls"][0]
        match fault:
            case "unreadable":
                return "Certainly! Here is the dialogue."
            case "bad_arguments":
                call["arguments"]["colour"] = "red"
            case "bad_result":
                call["result"] = {"surprise": 1}
            case "ungrounded":
                call["arguments"][next(iter(call["arguments"]))] = "Atlantis"
            case "search_miss":
                call["search"] = "something else entirely"
            case "unknown_api":
                call["api"] = "DoEverything"
            case "rejected":
                exchange["reply"] = f"{_MARK} done."
        return {"exchanges": [exchange]}

    def _word(self):
        return "".join(self._rng.choice("bdfgklmnprtvz") + self._rng.choice("aiou") for _ in range(4))

    def _value(self, field):
        if "enum" in field:
            return field["enum"][0]
        return {"int": self._rng.randint(2, 99), "float": 2.5, "bool": True}.get(field["type"], self._word())


def _line(prompt, label):
    found = re.findall(rf"^{label}: (.*)", prompt, re.MULTILINE)
    return found[-1] if found else ""


def _apis(prompt):
    return [json.loads(line) for line in prompt.split("\n") if line.startswith('{"name"')]


def _field(name, kind="string"):
    return {"name": name, "type": kind, "description": f"The {name.replace('_', ' ')}.", "required": True}


def _api(name, description, parameters, returns):
    return {"name": name, "description": description, "parameters": parameters, "returns": returns}
