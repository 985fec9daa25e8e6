"""Email. Nothing leaves the sandbox: messages go to a table."""

import re
from typing import Annotated, Any

from ..checks import filled, quoted
from ..sandbox import State
from ..tool import ApiError, Arg, api

SETS = ("assistant",)
TABLES: dict[str, Any] = {"Outbox": []}

# Only the plain addresses that API-Bank accepts.
_ADDRESS = re.compile(r"(?=[^@]{2})[a-z0-9]+(?:[._][a-z0-9]+)?@\w+\.\w{2,3}")


@api(
    returns={"status": "success, once it is sent."},
    writes=True,
    phrases=[
        "write a message to someone",
        "mail my boss or a colleague",
        "drop a friend a note or a line",
        "compose and send an e-mail",
        "reply or forward to an inbox",
        "contact somebody at their address and let them know",
        "shoot off a letter",
    ],
)
def send_email(
    state: State,
    receiver: Annotated[str, Arg("The receiver's email address, in lower case.")],
    subject: Annotated[str, Arg("The subject line.", "prose")],
    content: Annotated[str, Arg("The body of the message.", "prose")],
) -> str:
    """Sends an email."""
    if not _ADDRESS.fullmatch(receiver.strip()):
        raise ApiError(
            "receiver must be one lower-case address like ann@example.com or ann.lee@example.org, "
            f"with no subdomain, not {quoted(receiver)}."
        )
    message = {
        "receiver": receiver.strip(),
        "subject": filled(subject, "subject"),
        "content": filled(content, "content"),
    }
    state.edit("Outbox").append(message)
    return "success"
