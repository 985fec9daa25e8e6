"""Everyday words for the same thing, so that `scrap the huddle` meets `cancel a meeting`."""

import re
from functools import cache

from .tokens import characters, stem, words

# Each of these is replaced by its action. Left as it is, a rare verb would outweigh the thing that it acts on.
_ACTIONS = {
    "add": """add create new make set book arrange build insert put establish setup start
        reserve enter stick jot pencil""",
    "delete": """delete remove cancel erase clear drop scrap discard ditch wipe kill axe trash rid dismiss disable stop
        undo abort terminate scratch purge withdraw revoke deactivate unschedule anymore longer never nevermind skip
        abandon bin destroy eliminate""",
    "modify": """modify change edit update alter adjust move shift reschedule postpone delay push bump rename reword
        revise amend tweak fix correct swap replace instead different earlier rearrange defer extend shorten rebook
        reconfigure customize""",
    "query": "query check show see view list look lookup find display retrieve fetch pull confirm details inspect",
}

# Each of these brings its topic along, and still counts as itself.
_TOPICS = {
    "booking": "book reserve reservation",
    "account": "account profile membership login username user",
    "password": "password passcode passphrase pin pwd credentials",
    "token": "token session auth authentication authorization key",
    "forgot": "forgot forgotten forget lost recover locked slipped recall",
    "money": "money balance cash funds savings dollars rich afford wallet deposit paycheck",
    "stock": "stock shares ticker equity nasdaq nyse dow trading traded invest portfolio",
    "calendar": "agenda calendar diary planner itinerary event",
    "weekday": "monday tuesday wednesday thursday friday saturday sunday weekend weekday",
    "outing": "party picnic gym workout yoga birthday errand lesson class concert wedding brunch activity",
    "reminder": "reminder remind nudge ping notification notify alert prompt memo todo",
    "alarm": "alarm wake waking woken awake awaken wakeup rouse oversleep snooze buzzer dawn",
    "meeting": """meeting meet conference sync standup huddle kickoff briefing retrospective retro interview workshop
        webinar zoom discuss attendees participants boardroom catchup""",
    "doctor": """doctor dr physician gp clinic hospital dentist dental checkup patient appointment consultation
        specialist surgeon cardiologist dermatologist pediatrician therapist optometrist psychiatrist neurologist""",
    "vitals": """vitals pressure bp pulse heartbeat bpm weight weighed kilos kg glucose cholesterol bmi oxygen health
        biometrics fitness""",
    "symptom": """symptom sick ill unwell ache hurt pain sore itchy dizzy tired exhausted nauseous vomit throwing
        sneeze cough fever feverish rash spots bumps swollen swelling cramps diarrhea migraine headache stomachache
        wheezing breathless runny chills flu infection allergy numb insomnia""",
    "emergency": """emergency urgent aid seizure stroke unconscious fainted collapsed choking bleeding wound injured
        poisoned overdose burn ambulance cpr rescue""",
    "scene": "scene routine preset mode ambiance ambience atmosphere automation scenario",
    "appliance": """device appliance gadget lights lamp bulb heater heating fan ac conditioner thermostat tv television
        oven kettle dishwasher washer dryer plug outlet humidifier purifier sprinkler speaker blinds curtains boiler""",
    "hotel": """hotel motel inn hostel resort lodging accommodation suite vacancy stay overnight hilton marriott
        sheraton hyatt bed nights""",
    "encyclopedia": "wiki wikipedia encyclopedia encyclopaedia facts biography overview summary background",
    "word": "dictionary word define definition meaning term vocabulary glossary",
    "web": "web internet online google bing website browse pages links news",
    "history": "history historical historic anniversary past ago",
    "language": """translate translation language foreign english french spanish german italian portuguese dutch polish
        russian ukrainian greek turkish arabic hebrew hindi chinese mandarin cantonese japanese korean thai vietnamese
        swedish latin""",
    "image": "image picture photo photograph pic snapshot screenshot drawing painting illustration selfie jpg jpeg png",
    "audio": "audio speech spoken voice voicemail transcribe transcript transcription podcast dictation wav mp3",
    "document": "document doc file pdf txt article paper essay report manual contract",
    "music": """music song tune track album playlist melody band singer jazz rock pop rap classical symphony spotify
        radio""",
    "email": "email mail gmail inbox message letter",
    "arithmetic": """arithmetic calculate calculation compute math maths formula equation sum total plus minus multiply
        divide subtract average percent percentage product quotient squared square root fraction""",
    "address": "address residence apartment flat street relocate postcode zip",
    "staff": "staff employees members personnel workforce workers coworkers colleagues roster headcount",
    "company": "organization organisation org company firm corporation employer department",
    "away": "travel traveling travelling abroad overseas away trip whereabouts remote wfh",
    "coordinates": "coordinates coords latitude longitude lat lon lng gps geocode geolocation map located",
    "weather": """weather forecast rain rainy snow storm sunny cloudy wind windy fog humid chilly freezing hot cold warm
        degrees climate""",
    "clothes": """clothing clothes wear dress outfit attire wardrobe coat jacket sweater jumper shirt shorts gloves
        scarf hat boots layers raincoat""",
    "food": """restaurant eat food dine dining meal hungry cafe diner bistro pizza sushi burger cuisine takeout lunch
        dinner breakfast""",
    "flight": "flight fly plane airplane airline airfare airport air nonstop",
    "salary": "salary wage pay paid earn earnings income compensation",
    "job": "occupation job profession career role",
    "tax": "tax irs deduct deductions withholding net gross",
    "post": "post tweet upload publish timeline feed blog",
    "likes": "likes upvotes thumbs reactions popular popularity engagement",
    "movie": "movie film flick cinema",
    "advice": "recommend recommendation suggest suggestion advise advice ideas",
}

# How a request is put, which says nothing of what is wanted.
_FILLER = """
    want need get got give tell let know help wanna gonna go going thing something anything someone somebody thanks
    hey hi api tool use using able way up
"""
_QUESTION = re.compile(r"\s*(?:what|when|where|which|who|is|are|am|do i|did|does|have i|any)\b", re.IGNORECASE)
_POLITE = re.compile(r"(?:would|['’]d) like\b", re.IGNORECASE)
_SUM = re.compile(r"\d\s?[+*×÷^]\s?[\d(]|\d [-/x] [\d(]")

# A longer query has words enough of its own, and the topics of its asides (a birthday, a trip) would lead astray.
_SHORT_QUERY = 8


def terms(text: str) -> list[str]:
    """A text's words and Chinese characters, with their actions and topics. These start with `#`, as no word can."""
    senses = _senses()
    found = [term for word in words(text) for term in senses.get(word, (word,))]
    return found if text.isascii() else found + characters(text)


def query_terms(query: str) -> list[str]:
    """The terms of a query, each once, and those that its form implies. A long query has only its own words."""
    found = terms(_POLITE.sub(" ", query))
    if len(own := {term: None for term in found if not term.startswith("#")}) > _SHORT_QUERY:
        return list(own)
    if _SUM.search(query):
        found.append("#arithmetic")
    if _QUESTION.match(query) and any(term.startswith("#") for term in found):
        found.append("#query")
    return list(dict.fromkeys(found))


@cache
def _senses() -> dict[str, tuple[str, ...]]:
    senses: dict[str, tuple[str, ...]] = {stem(word): () for word in _FILLER.split()}
    for action, text in _ACTIONS.items():
        senses |= dict.fromkeys(words(text), (f"#{action}",))
    for topic, text in _TOPICS.items():
        senses |= {word: (*senses.get(word, (word,)), f"#{topic}") for word in words(text)}
    return senses
