"""A dialogue in which the agent has to ask, and scripted models for both sides of it."""

from support.piloting import action
from support.server import Answer, Server

STOP = "###STOP###"
DIALOGUES = """\
version: 1
dialogues:
  - id: sums
    turns:
      - {user: Add two numbers for me., if_asked: They are 2 and 3.}
      - {call: Calculator, arguments: {formula: 2+3}}
      - say: It is 5.
      - user: Now 4 times 7.
      - {call: Calculator, arguments: {formula: 4*7}}
      - say: It is 28.
"""
ADD, MULTIPLY = action("Calculator", formula="2+3"), action("Calculator", formula="4*7")
AGENT = ["Which numbers?", "May I use the calculator?", ADD, "It is 5.", MULTIPLY, "It is 28."]
USER = ["Two and three.", "Fine by me.", "And four times seven?", STOP]


class Cast(Server):
    """The models `agent` and `person`. Each takes its own lines in turn, and then repeats the last."""

    def __init__(self, agent=AGENT, user=USER):
        self.lines = {"agent": list(agent), "person": list(user)}
        super().__init__(self._answer)

    def _answer(self, body):
        lines = self.lines[body["model"]]
        line = lines.pop(0) if lines[1:] else lines[0]
        return Answer(line, usage=(1000, 0)) if isinstance(line, str) else line

    def sent_to(self, model):
        return [body["messages"] for body in self.requests if body["model"] == model]
