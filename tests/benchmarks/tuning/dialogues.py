"""Writes the templated suite of docs/measurements.md's experiment: python dialogues.py FOLDER.

The templates are model-written, and the APIs are made up. Values are drawn at random, so they can only be copied.
"""

import json
import random
import re
import string
import sys
from datetime import datetime, timedelta
from pathlib import Path

ORIGIN = "Templated by tests/benchmarks/tuning/dialogues.py, from model-written templates over made-up APIs."
COUNT = 60

# A thing, the verb that makes one, and its fields as name:kind.
GUARDED = [
    ("kiln firing", "Schedule", "label:title start:moment"),
    ("ferry crossing", "Reserve", "port:town departure:moment passengers:people"),
    ("tyre change", "Arrange", "garage:town when:moment"),
    ("choir rehearsal", "Plan", "theme:title begins:moment ends:until venue:room singers:people"),
    ("compost pickup", "Request", "pickup_time:moment"),
    ("gallery tour", "Create", "title:title time:moment place:room"),
    ("kennel stay", "Reserve", "pet_name:first from_date:day nights:count"),
    ("radio slot", "Add", "topic:title air_time:moment"),
    ("museum donation", "Make", "amount:money donor:person"),
    ("boiler inspection", "Add", "note:title date:day"),
    ("squash match", "Create", "players:people court:room start_time:moment end_time:until"),
    ("seed order", "Place", "item_code:code packets:count"),
]
OPEN = [
    ("dog grooming", "Book", "owner_name:person groomer_name:person date:day"),
    ("piano lesson", "Book", "pupil:person lesson_date:day teacher:person"),
    ("campsite pitch", "Reserve", "site_name:town arrival:day nights:count tents:count"),
    ("rainfall reading", "Log", "station_id:number time:moment millimetres:money"),
    ("cake order", "Place", "inscription:title customer:person ready_by:moment"),
    ("locker rental", "Start", "locker_id:number start_time:moment"),
    ("postcard", "Post", "recipient:person message:title reply_to:email"),
    ("bicycle repair", "Request", "frame_number:code contact:email drop_off:day"),
]
# An API, what it does, its fields, and a request for it.
SINGLE = [
    ("TideTable", "Gives a harbour's tides on a day.", "harbour:town date:day", "What are the tides like"),
    ("FindRecipe", "Finds recipes that use an ingredient.", "ingredient:food", "I'd like a recipe"),
    ("ShelfLife", "Says how long a food keeps.", "food:food", "How long will my food keep"),
    ("RateSlogan", "Rates a slogan out of ten.", "text:title", "Can you rate a slogan for me"),
    ("GlazeInfo", "Describes a pottery glaze by its code.", "glaze_code:code", "Tell me about a glaze"),
    ("HiveLog", "Lists a beehive's readings.", "hive_id:number start:moment end:until", "Show me a hive's readings"),
    ("CheckPlans", "Checks a floor plan at a link.", "link:link", "Please check my floor plan"),
    ("AuthorWorks", "Lists an author's books.", "author:person", "Which books did this author write"),
    ("SkiLifts", "Lists the ski lifts that are open.", "", "Which ski lifts are open"),
    ("SoupOfTheDay", "Names the canteen's soup.", "", "What soup is on in the canteen"),
]
# An API that gives a key, the key's name, and what it takes.
KEYS = [
    ("OpenSession", "session", "login:login passphrase:secret"),
    ("IssuePass", "pass_code", "member:login pin:number"),
    ("FetchAccessKey", "access_key", "account:login secret:secret"),
    ("VerifyCustomer", "ticket", "email:email passcode:secret"),
    ("GetClubBadge", "badge", "nickname:login watchword:secret"),
]
WORDS = {
    "first": "Ada Bruno Carmen Dev Elif Farid Greta Hugo Ines Jonas Keiko Liam Mona Nils Olga Pavel Rosa Sam Tariq Uma",
    "last": "Abbott Bianchi Costa Dunn Eze Fischer Garcia Holm Ito Jansen Khan Lopez Moreau Novak Okafor Price Reyes",
    "town": "Bergen Cork Dover Genoa Halifax Izmir Kiel Lyon Malaga Nantes Osaka Porto Quebec Riga Split Turku",
    "food": "lentils rhubarb halloumi spinach chickpeas mackerel quince barley leeks tofu",
    "verb": "Collect Review Paint Sort Return Discuss Polish Deliver Measure Celebrate Prepare Fix",
    "noun": "fence budget posters harvest samples trophies attic lanterns roof programme costumes maps",
    "room": "Studio Hall Annex Court Pavilion Workshop",
}
KINDS = {
    "moment": ("string", " Format: %Y-%m-%d %H:%M:%S"),
    "until": ("string", " Format: %Y-%m-%d %H:%M:%S"),
    "day": ("string", " Format: %Y-%m-%d"),
    "people": ("array", " A list of names."),
    "count": ("integer", ""),
    "money": ("number", ""),
}
draw = random.Random(0)


def word(kind):
    return draw.choice(WORDS[kind].split())


def jumble(length, letters=string.ascii_lowercase + string.digits):
    return "".join(draw.choices(letters, k=length))


def fields(text):
    return dict(pair.split(":") for pair in text.split())


def spaced(name):
    return name.replace("_", " ")


def tool(name, description, kinds, key=""):
    properties = {key: {"type": "string", "description": f"The customer's {spaced(key)}."}} if key else {}
    for field, kind in kinds.items():
        type_, form = KINDS.get(kind, ("string", ""))
        properties[field] = {"type": type_, "description": f"The {spaced(field)}.{form}"}
        if type_ == "array":
            properties[field]["items"] = {"type": "string"}
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def spoken_day(moment, year):
    day = moment.day
    nth = f"{day}{'th' if 10 < day < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"
    forms = [f"{moment:%B} {nth}, {moment.year}", f"{moment:%Y-%m-%d}", f"{day} {moment:%B %Y}"]
    return draw.choice(forms + [f"{moment:%B} {nth}"] * 3 * (moment.year == year))


def spoken_time(moment):
    hour, half = moment.hour % 12 or 12, "am" if moment.hour < 12 else "pm"
    forms = [f"{hour}:{moment:%M} {half.upper()}", f"{hour}:{moment:%M}{half}", f"{moment:%H:%M}"]
    return draw.choice(forms + [f"{hour}{half}", f"{hour} {half.upper()}"] * 2 * (not moment.minute))


def value(kind, moment, year):
    """A value as the API takes it, and as the user says it."""
    if kind == "day":
        return f"{moment:%Y-%m-%d}", spoken_day(moment, year)
    if kind == "moment":
        day, time = spoken_day(moment, year), spoken_time(moment)
        return str(moment), draw.choice([f"{day} at {time}", f"{day} at {time}", f"{time} on {day}", str(moment)])
    if kind == "until":
        end = moment + timedelta(hours=draw.randint(1, 3))
        return str(end), spoken_time(end)
    if kind == "people":
        names = draw.sample(WORDS["first"].split(), draw.randint(2, 4))
        return names, f"{', '.join(names[:-1])} and {names[-1]}"
    if kind == "title":
        text = draw.choice(
            [f"{word('verb')} the {word('noun')}", f"{word('verb')} {word('noun')} with {word('first')}"]
        )
        return text, draw.choice([f'"{text}"', f"'{text}'", text])
    made = {
        "person": lambda: f"{word('first')} {word('last')}",
        "room": lambda: f"{word('room')} {draw.choice('ABC1247')}",
        "count": lambda: draw.randint(1, 9),
        "money": lambda: draw.randint(20, 900) / 2,
        "code": lambda: jumble(2, string.ascii_uppercase) + jumble(4, string.digits),
        "number": lambda: str(draw.randint(100, 10 ** draw.randint(4, 8))),
        "email": lambda: f"{word('first')}{word('last')}@example.org".lower(),
        "link": lambda: f"https://example.org/{word('noun')}/{jumble(4)}.png",
        "login": lambda: draw.choice([word("first") + word("last"), word("first").lower() + jumble(2, string.digits)]),
        "secret": lambda: word("noun") + jumble(draw.randint(0, 3), string.digits),
    }.get(kind, lambda: word(kind))()
    return made, str(made)


def values(kinds, year):
    day = datetime(draw.choice([year, year, year, year + 1]), draw.randint(1, 12), draw.randint(1, 28))
    moment = day.replace(hour=draw.randint(6, 20), minute=draw.choice([0, 0, 0, 30, 15]))
    return {field: value(kind, moment, year) for field, kind in kinds.items()}


def told(drawn, kinds, owner="the"):
    """A sentence that gives these values, in any order."""
    parts = []
    for field, (_, said) in drawn.items():
        plain = f"{owner} {spaced(field)} {'are' if kinds[field] == 'people' else 'is'} {said}"
        loose = {
            "moment": f"it's for {said}",
            "day": f"it's on {said}",
            "until": f"it goes on until {said}",
            "room": f"it's in {said}",
            "town": f"it's in {said}",
            "people": f"{said} are coming",
            "title": f"it should say {said}",
        }.get(kinds[field], plain)
        parts.append(draw.choice([plain, loose]))
    if "until" not in kinds.values():
        draw.shuffle(parts)
    text = " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
    return f"{text[0].upper()}{text[1:]}." if text else ""


def asked(names):
    listed = " and ".join(map(spaced, names))
    forms = ["Sure. Please tell me the {}.", "I can help with that. What about the {}?", "Could you give me the {}?"]
    return {"say": draw.choice(forms).format(listed)}


def called(name, drawn, result, **held):
    return {
        "call": name,
        "arguments": held | {field: argument for field, (argument, _) in drawn.items()},
        "result": result,
    }


def exchange(request, kinds, drawn):
    """A request, whose values come with it, or in answer to a question, or both."""
    names = list(drawn)
    cut = draw.choice([0, len(names), draw.randint(0, len(names))])
    now, later = ({name: drawn[name] for name in part} for part in (names[:cut], names[cut:]))
    turns = [{"user": f"{request} {told(now, kinds)}".strip()}]
    return turns + ([asked(later), {"user": told(later, kinds)}] if later else [])


def aside():
    forms = ["All right, one moment.", "Thank you. I'll see to that now.", "Got it. Let me do that for you."]
    return [{"say": draw.choice(forms)}] * (draw.random() < 0.4)


def operations(thing, verb, text):
    """Each API of a thing: its name, description, fields, and the verbs that ask for it."""
    camel, kinds = thing.title().replace(" ", ""), fields(text)
    number = {f"{thing.split()[-1]}_id": "number"}
    when = {f"new_{field}": kind for field, kind in kinds.items() if kind in ("moment", "day")}
    return [
        (f"{verb}{camel}", f"Sets up a {thing}.", kinds, [verb.lower(), "set up"]),
        (f"Drop{camel}", f"Cancels a {thing}.", draw.choice([number, kinds]), ["cancel", "remove", "delete"]),
        (f"Amend{camel}", f"Changes a {thing}.", number | when if when else kinds, ["change", "modify", "update"]),
        (f"Show{camel}", f"Looks a {thing} up.", draw.choice([number, kinds]), ["check", "look up", "find"]),
    ]


def task(thing, operation, year):
    name, _, kinds, verbs = operation
    form = draw.choice(["Can you {} a {} for me?", "I want to {} a {}.", "Please {} my {}.", "Help me {} a {}."])
    drawn = values(kinds, year)
    return name, drawn, exchange(form.format(draw.choice(verbs), thing), kinds, drawn)


def thing_dialogue(thing, apis, key, year):
    chosen = draw.sample(apis, draw.choice([1, 1, 2]))
    turns, held = [], {}
    for operation in chosen[: draw.choice([1, 2])]:
        if turns:
            turns.append({"say": f"That is done for your {thing}. Is there anything else?"})
        name, drawn, opening = task(thing, operation, year)
        turns += opening
        if key and not held:
            giver, field, text = key
            kinds, held = fields(text), {field: jumble(draw.randint(10, 18))}
            credentials = values(kinds, year)
            turns += [asked(credentials), {"user": told(credentials, kinds, "my")}, *aside()]
            turns.append(called(giver, credentials, held))
            turns += [{"say": "You are verified. I'll carry on with your request."}] * (draw.random() < 0.15)
        else:
            turns += aside()
        turns.append(called(name, drawn, {"status": "ok", "reference": jumble(5, string.digits)}, **held))
    if draw.random() < 0.1:
        turns.append({"say": f"That is done. The reference of your {thing} is {turns[-1]['result']['reference']}."})
    return [operation[0] for operation in chosen] + ([key[0]] if key else []), turns


def single_dialogue(year):
    chosen = draw.sample(SINGLE, draw.choice([1, 1, 2]))
    name, _, text, request = chosen[0]
    kinds = fields(text)
    drawn = values(kinds, year)
    opening = exchange(request + ("?" if re.match("Wh|How|Can", request) else "."), kinds, drawn)
    return [candidate[0] for candidate in chosen], [*opening, *aside(), called(name, drawn, {"status": "ok"})]


def main(folder):
    draw.seed(0)
    tools = [tool(name, about, fields(text)) for name, about, text, _ in SINGLE]
    tools += [tool(name, f"Gives the customer's {spaced(key)}.", fields(text)) for name, key, text in KEYS]
    things = []
    for number, (thing, verb, text) in enumerate(GUARDED + OPEN):
        key, apis = KEYS[number % len(KEYS)] if number < len(GUARDED) else None, operations(thing, verb, text)
        tools += [tool(name, about, kinds, key[1] if key else "") for name, about, kinds, _ in apis]
        things.append((thing, apis, key))
    dialogues = []
    for number in range(COUNT):
        year = draw.randint(2019, 2028)
        offered, turns = single_dialogue(year) if number % 4 == 3 else thing_dialogue(*draw.choice(things), year)
        draw.shuffle(offered)
        dialogues.append({"id": f"t{number:03}", "clock": f"{year}-01-01 08:00", "tools": offered, "turns": turns})
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "apis.json").write_text(json.dumps(tools, indent=1))
    (folder / "dialogues.yaml").write_text(
        json.dumps({"version": 1, "origin": ORIGIN, "dialogues": dialogues}, indent=1)
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
