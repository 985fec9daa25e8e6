"""What a parameter's schema, its name and its gold value say about how strictly that value is compared.

A bundled tool declares the match kind of each parameter, and its results check the call. A user's tool usually declares
none and is often a stub, so its text counts as plain words only if nothing suggests that a program reads it.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, get_args

from goldcall.apis import MATCH_KEY, Api
from goldcall.dialogues import Match, lazy_regex

Schema = Mapping[str, Any]

_LITERAL_KEYWORDS = {"enum", "const", "pattern", "contentEncoding", "contentMediaType", "writeOnly"}
_FORMATS_OF_WORDS = (None, "email", "idn-email", "text", "textarea")
# Text that a program reads. These nouns mean so wherever they stand, in a name or in a description.
_LITERAL_NOUNS = """password passwd pwd pw otp passphrase passcode secret command cmd shell bash script sql regex regexp
    pattern glob grep path filepath filename directory url uri identifier"""
# These have everyday senses too, so they count only in a name.
_LITERAL_IN_NAME = """pass pin token key apikey credential auth hash checksum signature id uuid sku slug handle username
    login code snippet expression expr selector xpath template diff patch arg argv argument flag env header file dir
    folder cwd href link endpoint branch ref commit repo repository bucket namespace database table column field
    variable function class module package version unit symbol separator delimiter prefix suffix ssid git exec eval
    execute program formula host hostname wifi coupon"""
# A parameter that is called only by these holds whatever its tool is about, as `name` does in `delete_branch`.
_GENERIC_NAMES = """name input text string str value data content body query q line source src target destination dest
    dst from to old new search find replace replacement item user"""
_FREE_TEXT_NAMES = """text note message msg body content description summary comment reason subject question feedback
    memo remark detail instruction caption"""
_SENTENCE_WORDS = 4

_WORD_OF_NAME = lazy_regex(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+")
_LITERAL_PHRASE = lazy_regex(
    r"case[- ]sensitive|regular expression|(?:source|python|javascript) code|file name"
    r"|(?:^|[.:;] |be )one of\b|(?:allowed|valid|possible) values",  # an enum that is given in words
    re.IGNORECASE,
)
_LETTERS = r"[^\W\d_]++"
_WORD = rf"{_LETTERS}(?:['’&-]{_LETTERS})*+['’]?|(?:[^\W\d_]\.){{2,}}+"
_NUMBER = r"[#$€£¥]?\d++(?:[.,:-]\d++)*+(?:%|[^\W\d_]{1,2})?"
_WORD_OR_NUMBER = lazy_regex(rf"[(“]?(?:{_WORD}|{_NUMBER})[)”]?\.?[,:!?]?|&")
_UNSPACED_SCRIPT = lazy_regex(r"[\u0e00-\u0eff\u3001-\u30ff\u3400-\u9fff]++[,:!?]?")


@dataclass(frozen=True)
class Parameter:
    """A tool's parameter, or a field or item inside one. The default is a bundled tool's, of which nothing is known."""

    schemas: tuple[Schema, ...] = ()
    """Its schema, and the alternatives under `anyOf`."""
    custom: bool = False
    """It belongs to a user's tool."""
    literal: bool = False
    """Its name, its description or its schema says that a program reads its text."""
    forgives_words: bool = True
    """False takes all the text within it literally, at any depth."""
    rewordings: Mapping[str, list[str]] | None = None
    """See `Call.rewordings`. Without them, free text is compared by its words alone."""

    def part(self, key: str | int) -> "Parameter":
        """The field with this name, or the item at this index. It is at least as strict as its parent."""
        schemas = tuple(option for schema in self.schemas for option in _alternatives(_part_schema(schema, key)))
        literal = self.literal or any(map(_is_literal_schema, schemas))
        return replace(self, schemas=schemas, literal=literal or (isinstance(key, str) and _is_literal_name(key)))

    def declares(self, keyword: str, value: Any) -> bool:
        return any(schema.get(keyword) == value for schema in self.schemas)

    @property
    def match(self) -> Match | None:
        """The match kind of a field or an item. A parameter's own is in `Api.matching`."""
        return next((schema[MATCH_KEY] for schema in self.schemas if schema.get(MATCH_KEY) in get_args(Match)), None)


def find_parameter(api: Api, name: str) -> Parameter:
    parameter = Parameter((api.tool.parameters,), api.custom).part(name)
    is_generic = _split_words(name) <= _split_words(_GENERIC_NAMES)
    if is_generic and (_is_literal_name(api.tool.name) or _describes_literal(api.tool.description)):
        return replace(parameter, literal=True)
    return parameter


def is_free_text(api: Api, name: str, text: str) -> bool:
    """Whether an argument is something that its author could have worded otherwise, unlike a name or a code."""
    lines = [line for line in text.replace(";", ",").splitlines() if line.strip()]
    if find_parameter(api, name).literal or not lines or not all(map(is_plain_words, lines)):
        return False
    words = text.split()
    is_sentence = len(words) >= _SENTENCE_WORDS and sum(word.islower() for word in words) > len(words) / 2
    return is_sentence or bool(_split_words(name) & _split_words(_FREE_TEXT_NAMES))


def is_plain_words(text: str) -> bool:
    """Whether text is written as people write names and phrases, with none of the signs of code or of an identifier."""
    # Accents and vowel signs are not word characters, and scripts without spaces have no case either.
    text = "".join(character for character in text if not unicodedata.category(character).startswith("M"))
    words = _UNSPACED_SCRIPT.sub(" words ", text).split()
    if "\n" in text.strip() or not all(map(_WORD_OR_NUMBER.fullmatch, words)) or not any(map(str.isalpha, text)):
        return False
    return len(words) > 1 or bool(_UNSPACED_SCRIPT.search(text)) or not _is_identifier(words[0])


def _is_identifier(word: str) -> bool:
    """A word on its own is one if it looks like `4b`, `Mb`, `USD`, `getUser` or `my-branch`."""
    if any(map(str.isdigit, word)) or (word.isascii() and len(word) <= 2):
        return True
    has_inner_capital = any(part[1:] != part[1:].lower() for part in re.split(r"['’.-]", word))
    return has_inner_capital or ("-" in word and word.islower())


def _part_schema(schema: Schema, key: str | int) -> Any:
    if isinstance(key, str):
        return schema.get("properties", {}).get(key, schema.get("additionalProperties"))
    positions = schema.get("prefixItems", ())
    return positions[key] if key < len(positions) else schema.get("items")


def _alternatives(schema: Any) -> Iterator[Schema]:
    if isinstance(schema, dict):
        yield schema
        for option in schema.get("anyOf", ()):
            yield from _alternatives(option)


def _is_literal_schema(schema: Schema) -> bool:
    if not _LITERAL_KEYWORDS.isdisjoint(schema) or schema.get("format") not in _FORMATS_OF_WORDS:
        return True
    return _describes_literal(schema.get("description", ""))


def _is_literal_name(name: str) -> bool:
    if not name.isascii():  # its words cannot be read, and it may well say "password"
        return True
    return bool(_split_words(name) & (_split_words(_LITERAL_NOUNS) | _split_words(_LITERAL_IN_NAME)))


def _describes_literal(description: str) -> bool:
    return bool(_split_words(description) & _split_words(_LITERAL_NOUNS) or _LITERAL_PHRASE.search(description))


@lru_cache(maxsize=1024)
def _split_words(text: str) -> frozenset[str]:
    """The words of `filePaths` or `file_paths`, in lower case and in the singular."""
    words = (word.lower() for word in _WORD_OF_NAME.findall(text))
    return frozenset(re.sub(r"(?<=[cs]h)es$|(?<!s)s$", "", re.sub("ies$", "y", word)) for word in words)
