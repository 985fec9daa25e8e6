"""The first two agents' jobs: proposing domains, and designing a domain's APIs."""

from random import Random

from goldcall.apis import words
from goldcall.dialogues import Tool

from .checks import designed
from .crew import Crew
from .held_out import HeldOut, letters
from .ledger import Ledger, Outcome
from .order import Dropped
from .shapes import Designs, Domain, Domains, designs_schema, domains_schema

AT_ONCE = 20
"""The domains that one request asks for."""
_LISTED = 40
_FIELDS = """
    farming, the arts, banking and insurance, building trades, cars and repairs, charity, childcare, city services,
    clothing, computing, crafts and hobbies, education, elder care, energy and water, events, factories, food and
    drink, freight, games, gardens, government, health care, hiring and work, home life, law, libraries and museums,
    marketing, music, news and publishing, the outdoors, personal care, pets and animals, property, public transport,
    religion and community, safety, science, shops, sport, telephones and post, travel, waste and recycling
"""


class Designing:
    def __init__(self, crew: Crew, ledger: Ledger, held_out: HeldOut, wanted: int, seed: int) -> None:
        self._crew, self._ledger, self._held_out, self._wanted, self._seed = crew, ledger, held_out, wanted, seed
        self._fields = [" ".join(field.split()) for field in _FIELDS.split(",")]
        Random(seed).shuffle(self._fields)
        self._domains = {_sense(domain.name) for domain in ledger.domains}
        self._apis = {letters(tool.name) for tools in ledger.tools.values() for tool in tools}

    async def propose(self, job: str, number: int) -> Outcome:
        known, fields = self._ledger.domains, len(self._fields)
        count = max(1, min(AT_ONCE, self._wanted - len(known), -(-self._wanted // min(fields, 4))))
        earlier = (self._ledger.outcomes.get(f"domains-{each}") for each in range(number - fields, 0, -fields))
        of_field = [domain for outcome in earlier if outcome for domain in outcome.domains]
        taken = list(dict.fromkeys(domain.name for domain in (*of_field, *reversed(known))))[:_LISTED]
        values = {"count": count, "field": self._fields[number % fields], "taken": taken}
        answer = await self._crew.ask(job, "proposer", Domains, domains_schema(count), 0, **values)
        outcome = Outcome()
        for domain in answer.domains:
            name = " ".join(domain.name.split())
            if not letters(name) or len(name) > 100:
                outcome.drops.append(("unreadable", f"{name[:100]!r} cannot name a domain."))
            elif _sense(name) in self._domains:
                outcome.drops.append(("duplicate", f"There is a domain like {name} already."))
            elif len(known) + len(outcome.domains) < self._wanted:
                self._domains.add(_sense(name))
                outcome.domains.append(Domain(name, domain.description.strip()))
        if not answer.domains:
            raise Dropped("unreadable", "The list of domains is empty.")
        return outcome

    async def design(self, job: str, number: int) -> Outcome:
        """The domains take turns, so that job `number` and job `number` + their count are tries at the same one."""
        domains = self._ledger.domains
        domain = domains[(number - 1) % len(domains)]
        earlier = (self._ledger.outcomes.get(f"apis-{each}") for each in range(number, 0, -len(domains)))
        taken = [name for outcome in earlier if outcome for name in outcome.refused]
        answer = await self._crew.ask(job, "designer", Designs, designs_schema(), domain=domain, taken=taken)
        outcome = Outcome(domain=domain.name)
        for design in answer.apis:
            try:
                outcome.tools.append(self._new(designed(design), outcome))
            except Dropped as drop:
                outcome.drops.append((drop.reason, drop.detail))
        if not answer.apis:
            raise Dropped("unreadable", "The list of APIs is empty.")
        return outcome

    def _new(self, tool: Tool, outcome: Outcome) -> Tool:
        suite = self._held_out.owner(tool.name)
        if suite or letters(tool.name) in self._apis:
            outcome.refused.append(tool.name)
            raise Dropped("overlap" if suite else "duplicate", f"{suite or 'The set'} has an API like {tool.name}.")
        self._apis.add(letters(tool.name))
        return tool


def _sense(name: str) -> frozenset[str]:
    """The same for `Pet grooming` and `Grooming of pets`."""
    return frozenset(words(name) or [letters(name)])
