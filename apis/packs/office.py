"""Work: colleagues' profiles, whereabouts and meetings, and email."""

import re
from typing import Annotated, Any

from ..dates import TIMESTAMP_FORMAT, require_timestamp
from ..sandbox import State
from ..signature import Arg
from ..tool import ApiError, quote_argument
from . import ToolDomain, look_up, require_text
from .accounts import Password, Username
from .calendar import Attendees, End, Location, Start, Topic, new_meeting

# People at work: their profiles, whereabouts and meetings.

OFFICE = ToolDomain(
    "office",
    sets=["planner"],
    tables={
        "accounts": [],
        "addresses": {},
        "booked_meetings": [],
        "meetings": {},
        "members": {},
        "sent_reminders": [],
        "travel_status": {},
    },
)


@OFFICE.api(
    returns={"status": "Whether the look-up worked.", "account_info": (dict, "The email address and phone number.")}
)
def account_info(state: State, username: Username, password: Password) -> dict[str, Any]:
    """Gives the email address and phone number of an account."""
    account = _find_account(state, username, password)
    return {"email": account.get("email"), "phone": account.get("phone")}


@OFFICE.api(returns={"status": "success, once it is saved."}, writes=True)
def personal_info_update(
    state: State, username: Username, password: Password, address: Annotated[str, Arg("The new postal address.")]
) -> dict[str, str]:
    """Changes the postal address of an account."""
    _find_account(state, username, password)
    state.edit("addresses")[username] = address
    return {"status": "success"}


@OFFICE.api(returns={"meetings": (list, "The meetings, each with its name, time, location and attendees.")})
def query_meeting(state: State, user_name: Annotated[str, Arg("The person's name.")]) -> dict[str, Any]:
    """Lists a person's meetings."""
    return {"meetings": look_up(state.read("meetings"), user_name, "calendar for")}


@OFFICE.api(returns={"status": "success, once it is booked."}, writes=True)
def add_meeting(
    state: State, meeting_topic: Topic, start_time: Start, end_time: End, location: Location, attendees: Attendees
) -> str:
    """Books a meeting."""
    meeting = new_meeting(meeting_topic, start_time, end_time, location, attendees)
    state.edit("booked_meetings").append(meeting)
    return "success"


@OFFICE.api(returns={"status": "success, once it is sent."}, writes=True)
def email_reminder(
    state: State,
    content: Annotated[str, Arg("The body of the message.", "prose")],
    time: Annotated[str, Arg(f"When the meeting starts, as {TIMESTAMP_FORMAT}.", "moment")],
    location: Location,
    recipient: Annotated[str, Arg("The email address to send it to.")],
) -> str:
    """Emails someone a reminder of a meeting."""
    time, content = require_timestamp(time, "time"), require_text(content, "content")
    state.edit("sent_reminders").append(
        {"content": content, "time": time, "location": location, "recipient": recipient}
    )
    return "success"


@OFFICE.api(returns={"members": (list, "The members' names.")})
def organization_members(state: State, organization: Annotated[str, Arg("The organization's name.")]) -> dict[str, Any]:
    """Lists the members of an organization."""
    return {"members": look_up(state.read("members"), organization, "organization called")}


@OFFICE.api(returns={"status": "Whether they are traveling, or where they are working."})
def travel_status(state: State, member_name: Annotated[str, Arg("The member's name.")]) -> Any:
    """Tells whether a member of an organization is traveling."""
    return look_up(state.read("travel_status"), member_name, "member called")


def _find_account(state: State, username: str, password: str) -> Any:
    for account in state.read("accounts"):
        if (account["username"], account["password"]) == (username, password):
            return account
    raise ApiError("No account has that username and password. Check both; case counts.")


# Email. Nothing leaves the sandbox: messages go to a table.

MAIL = ToolDomain("mail", sets=["assistant"], tables={"Outbox": []})

# Only the plain addresses that API-Bank accepts.
_EMAIL_ADDRESS = re.compile(r"(?=[^@]{2})[a-z0-9]+(?:[._][a-z0-9]+)?@\w+\.\w{2,3}")


@MAIL.api(returns={"status": "success, once it is sent."}, writes=True)
def send_email(
    state: State,
    receiver: Annotated[str, Arg("The receiver's email address, in lower case.")],
    subject: Annotated[str, Arg("The subject line.", "prose")],
    content: Annotated[str, Arg("The body of the message.", "prose")],
) -> str:
    """Sends an email."""
    if not _EMAIL_ADDRESS.fullmatch(receiver.strip()):
        raise ApiError(
            "receiver must be one lower-case address like ann@example.com or ann.lee@example.org, "
            f"with no subdomain, not {quote_argument(receiver)}."
        )
    message = {
        "receiver": receiver.strip(),
        "subject": require_text(subject, "subject"),
        "content": require_text(content, "content"),
    }
    state.edit("Outbox").append(message)
    return "success"
