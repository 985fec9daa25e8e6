"""What the user is told when a fault is final."""

from ..base import ModelError, ModelUnusable, TooLong
from .faults import Fault, one_line
from .keys import public_url, scrub

_REFUSALS = {
    "context": "The request is too long for {name} ({said}).",
    "policy": "{name} refused the request under its content policy ({said}).",
    "history": "{name} wants its own reasoning sent back with each call, and gold calls have none ({said}). "
    "Use a text format, such as react.",
    "endless": "{name} sent an answer that did not end ({said}).",
    "refused": "{name} refused the request ({said}).",
}
_UNUSABLE = {
    "key": "The key for {name} was not accepted ({said}). Check {variable}.",
    "forbidden": "Access to {name} was denied ({said}). Check {variable} and what its account may use.",
    "name": "{name} was not found at {place} ({said}). Check the model's name{and_address}.",
    "quota": "The quota for {name} is used up ({said}). Add credit or wait, then run again.",
    "tools": "{name} cannot take native tools ({said}). Use a text format, such as react.",
    "certificate": "The certificate of {place} is not trusted ({said}). Name its authority's file in SSL_CERT_FILE.",
    "unreachable": "Cannot connect to {place} ({said}). Check {connection}.",
}


def describe(fault: Fault, api_base: str | None) -> str:
    # Scrubbed before it is shortened, or the start of a key could stay.
    said = one_line(scrub(fault.said, api_base))
    return f"HTTP {fault.status}: {said}" if fault.status else said


def final_error(fault: Fault, name: str, provider: str, api_base: str | None) -> ModelError | ModelUnusable:
    facts = {
        "name": name,
        "said": describe(fault, api_base),
        "variable": f"{provider.upper()}_API_KEY",
        "place": public_url(api_base) if api_base else provider,
        "and_address": ", and the address, which usually ends in /v1" if api_base else "",
        "connection": "the address and that the server is running" if api_base else "your network",
    }
    if fault.kind in _UNUSABLE:
        return ModelUnusable(_UNUSABLE[fault.kind].format_map(facts))
    # A request over a minute's allowance of tokens is the account's limit, not the model's.
    too_long = fault.kind == "context" and fault.status not in (413, 429)
    return (TooLong if too_long else ModelError)(_REFUSALS[fault.kind].format_map(facts))
