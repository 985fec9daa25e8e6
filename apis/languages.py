"""The languages that Translate knows, by ISO 639-1 code and English name."""

import re

_PAIRS = """
    af:afrikaans am:amharic ar:arabic az:azerbaijani be:belarusian bg:bulgarian bn:bengali bs:bosnian ca:catalan
    cs:czech cy:welsh da:danish de:german el:greek en:english eo:esperanto es:spanish et:estonian eu:basque fa:persian
    fi:finnish fr:french ga:irish gl:galician gu:gujarati ha:hausa he:hebrew hi:hindi hr:croatian hu:hungarian
    hy:armenian id:indonesian is:icelandic it:italian ja:japanese ka:georgian kk:kazakh km:khmer kn:kannada ko:korean
    la:latin lo:lao lt:lithuanian lv:latvian mk:macedonian ml:malayalam mn:mongolian mr:marathi ms:malay mt:maltese
    my:burmese ne:nepali nl:dutch no:norwegian pa:punjabi pl:polish pt:portuguese ro:romanian ru:russian si:sinhala
    sk:slovak sl:slovenian so:somali sq:albanian sr:serbian sv:swedish sw:swahili ta:tamil te:telugu th:thai tl:tagalog
    tr:turkish uk:ukrainian ur:urdu uz:uzbek vi:vietnamese yo:yoruba zh:chinese zu:zulu
"""
_CODES = {name: code for code, name in (pair.split(":") for pair in _PAIRS.split())}
_TAG = re.compile(r"([a-z]{2})(?:[-_][a-z]{2,4})?")


def language_code(text: str) -> str | None:
    """The code for `fr`, `fr-CA` or any text with the word French in it, in any case."""
    lowered = text.lower()
    if (tag := _TAG.fullmatch(lowered)) and tag[1] in _CODES.values():
        return tag[1]
    # The last name wins, as English puts the noun last: Latin American Spanish.
    return next((_CODES[word] for word in reversed(re.findall(r"[a-z]+", lowered)) if word in _CODES), None)
