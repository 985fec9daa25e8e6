"""The one gate that outside text passes on its way to a terminal or an export. Stored text stays as it came."""

import json
import re
from typing import Any

_SURROGATE = re.compile("[\ud800-\udfff]")
_VISIBLE = (
    {code: 0x2400 + code for code in range(0x20) if chr(code) not in "\t\n"}
    | dict.fromkeys([*range(0x7F, 0xA0), *range(0xD800, 0xE000), 0xFFFE, 0xFFFF], 0xFFFD)
    | dict.fromkeys([*range(0x202A, 0x202F), *range(0x2066, 0x206A)], 0xFFFD)  # these reorder what is shown
)


def printable(text: str) -> str:
    """Text that XML allows, UTF-8 can encode, and a terminal will not obey: control characters are made visible."""
    return text.replace("\r\n", "\n").translate(_VISIBLE)


def encodable(text: str) -> str:
    """With U+FFFD for each lone surrogate, which JSON can spell and UTF-8 cannot."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def encodable_data(value: Any) -> Any:
    """A copy by way of JSON, with each text `encodable`, tuples as lists, and nothing shared."""
    return json.loads(encodable(json.dumps(value, ensure_ascii=False)))
