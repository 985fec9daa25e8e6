"""Users' regular expressions. They run on a model's text, so they are matched in linear time."""

import re
from collections.abc import Callable
from functools import lru_cache

# In Rust's regex engine, \< and \> are word boundaries, and &&, ~~ and -- inside brackets are set operations.
_RUST_SPELLINGS = {r"\<": "<", r"\>": ">", "&": r"\&", "~": r"\~"}
_ESCAPE_OR_OPERATOR = re.compile(r"\\.|[&~]")
_CHARACTER_CLASS = re.compile(r"\[[^\]]*+")


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> Callable[[str], bool] | None:
    """Compile with pydantic's Rust engine, which never backtracks.

    Returns None for a pattern that the engine cannot run, such as a look-ahead, or would misread.
    """
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    if any("--" in members for members in _CHARACTER_CLASS.findall(_ESCAPE_OR_OPERATOR.sub("_", pattern))):
        return None
    pattern = _ESCAPE_OR_OPERATOR.sub(lambda token: _RUST_SPELLINGS.get(token[0], token[0]), pattern)
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")).isinstance_python
    except SchemaError:
        return None
