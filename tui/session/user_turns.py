"""A person in the user's place: typing the user's turns, and changing those that the dialogue does not have.

The episode keeps its dialogue, so it keeps its gold and its verdicts.
"""

from msgspec.structs import replace

from goldcall.agent import (
    SaidTurn,
    awaits_user,
    conclude_episode,
    is_finished,
    is_users_turn,
    list_said_turns,
    with_user_turns,
)
from goldcall.dialogues import Episode, UserError, UserTurn
from goldcall.step import is_greeting_due
from goldcall.suite import Suite

from .edits import rewind

YOUR_TURN = "It is your turn as the user. Type what to say, or /leave to end the dialogue."


def awaits_person(episode: Episode) -> bool:
    return episode.user == "person" and awaits_user(episode)


def say_as_user(episode: Episode, text: str, suite: Suite) -> Episode:
    """Return the episode in which a person plays the user, and says `text` in place of any unanswered turn."""
    if is_greeting_due(episode) or (episode.attempts and not is_users_turn(episode)):
        raise UserError("The model has not replied yet. /step lets it go on, and /edit user changes an earlier turn.")
    return _with_persons_turn(replace(episode, user="person"), text, suite)


def replace_said_turn(episode: Episode, said: SaidTurn, text: str, suite: Suite) -> Episode:
    """Return the episode rewound to a turn that is not in the dialogue, which now says `text`."""
    episode = rewind(episode, said.steps_before)
    if said.turn.by != "if_asked":
        return _with_persons_turn(episode, text, suite)
    index = [earlier.position for earlier in list_said_turns(episode) if earlier.position is not None][-1]
    turns, (*attempts, question) = list(episode.dialogue.turns), episode.attempts
    turns[index] = replace(turns[index], if_asked=text)
    dialogue = replace(episode.dialogue, turns=tuple(turns))
    return replace(episode, dialogue=dialogue, attempts=(*attempts, replace(question, answer=text)))


def _with_persons_turn(episode: Episode, text: str, suite: Suite) -> Episode:
    leaves = episode.user != "script" and suite.simulated_user.leaves(text)
    if leaves and not episode.attempts:
        raise UserError("The user cannot leave before the model has answered.")
    if episode.attempts and is_finished(episode):  # its last verdict took the user to be gone
        last = episode.attempts[-1]
        verdict = suite.scorer.verdict(rewind(episode, -1), last.turn, last.reply)
        episode = replace(episode, attempts=(*episode.attempts[:-1], replace(last, verdict=verdict)), labels=None)
    return conclude_episode(with_user_turns(episode, [UserTurn(text, by="person", leaves=leaves)]), suite.scorer)
