"""People at work: their profiles, whereabouts and meetings."""

from typing import Annotated, Any

from ..checks import filled, look_up
from ..moments import STAMP, as_stamp
from ..sandbox import State
from ..tool import ApiError, Arg, api
from .accounts import Password, Username
from .meetings import Attendees, End, Location, Start, Topic, new_meeting

SETS = ("planner",)
TABLES: dict[str, Any] = {
    "accounts": [],
    "addresses": {},
    "booked_meetings": [],
    "meetings": {},
    "members": {},
    "sent_reminders": [],
    "travel_status": {},
}


@api(
    returns={"status": "Whether the look-up worked.", "account_info": (dict, "The email address and phone number.")},
    phrases=[
        "show my profile",
        "what email and phone number are on file",
        "look up my contact details",
        "log in and view my account",
        "retrieve a user's personal information",
        "which mobile did I register with",
    ],
)
def account_info(state: State, username: Username, password: Password) -> dict[str, Any]:
    """Gives the email address and phone number of an account."""
    account = _account(state, username, password)
    return {"email": account.get("email"), "phone": account.get("phone")}


@api(
    returns={"status": "success, once it is saved."},
    writes=True,
    phrases=[
        "change my address",
        "I moved to a new house",
        "edit my profile",
        "correct the street where I live",
        "update my personal details",
        "save a new home, mailing or shipping address",
    ],
)
def personal_info_update(
    state: State, username: Username, password: Password, address: Annotated[str, Arg("The new postal address.")]
) -> dict[str, str]:
    """Changes the postal address of an account."""
    _account(state, username, password)
    state.edit("addresses")[username] = address
    return {"status": "success"}


@api(
    returns={"meetings": (list, "The meetings, each with its name, time, location and attendees.")},
    phrases=[
        "what is on someone's calendar",
        "show my schedule or agenda",
        "which meetings do I have coming up",
        "when and where is the next call",
        "is a colleague busy or booked today or tomorrow",
        "check upcoming appointments",
    ],
)
def query_meeting(state: State, user_name: Annotated[str, Arg("The person's name.")]) -> dict[str, Any]:
    """Lists a person's meetings."""
    return {"meetings": look_up(state.read("meetings"), user_name, "calendar for")}


@api(
    returns={"status": "success, once it is booked."},
    writes=True,
    phrases=[
        "schedule a meeting",
        "reserve a conference room",
        "set up a call with the team",
        "arrange a sync or standup with colleagues",
        "invite people to a discussion",
        "put a new event on the calendar",
        "organize a get-together",
    ],
)
def add_meeting(
    state: State, meeting_topic: Topic, start_time: Start, end_time: End, location: Location, attendees: Attendees
) -> str:
    """Books a meeting."""
    meeting = new_meeting(meeting_topic, start_time, end_time, location, attendees)
    state.edit("booked_meetings").append(meeting)
    return "success"


@api(
    returns={"status": "success, once it is sent."},
    writes=True,
    phrases=[
        "send a reminder by mail",
        "notify the attendees",
        "remind someone so they don't forget",
        "message a colleague a heads-up",
        "ping or nudge a participant",
        "write a note to their inbox",
    ],
)
def email_reminder(
    state: State,
    content: Annotated[str, Arg("The body of the message.", "prose")],
    time: Annotated[str, Arg(f"When the meeting starts, as {STAMP}.", "moment")],
    location: Location,
    recipient: Annotated[str, Arg("The email address to send it to.")],
) -> str:
    """Emails someone a reminder of a meeting."""
    time, content = as_stamp(time, "time"), filled(content, "content")
    state.edit("sent_reminders").append(
        {"content": content, "time": time, "location": location, "recipient": recipient}
    )
    return "success"


@api(
    returns={"members": (list, "The members' names.")},
    phrases=[
        "who works at a company",
        "list the employees",
        "staff directory of a firm",
        "people on a team or in a department",
        "roster of a group",
        "everyone who belongs to an org",
        "names of my coworkers",
    ],
)
def organization_members(state: State, organization: Annotated[str, Arg("The organization's name.")]) -> dict[str, Any]:
    """Lists the members of an organization."""
    return {"members": look_up(state.read("members"), organization, "organization called")}


@api(
    returns={"status": "Whether they are traveling, or where they are working."},
    phrases=[
        "is a colleague away on a business trip",
        "who is out of town",
        "is someone in the office",
        "working from home or remote",
        "an employee's whereabouts",
        "are they on the road or around",
    ],
)
def travel_status(state: State, member_name: Annotated[str, Arg("The member's name.")]) -> Any:
    """Tells whether a member of an organization is traveling."""
    return look_up(state.read("travel_status"), member_name, "member called")


def _account(state: State, username: str, password: str) -> Any:
    for account in state.read("accounts"):
        if (account["username"], account["password"]) == (username, password):
            return account
    raise ApiError("No account has that username and password. Check both; case counts.")
