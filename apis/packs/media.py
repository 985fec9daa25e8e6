"""Pictures, recordings, documents and music."""

from typing import Annotated, Any

from ..checks import filled, look_up
from ..sandbox import State
from ..search import LONGEST_QUERY, words
from ..tool import ApiError, Arg, api

SETS = ("assistant",)
TABLES: dict[str, Any] = {"ImageCaptioning": [], "QuestionAnswering": {}, "SpeechRecognition": {}}

_LEAST_LIKENESS = 0.25  # shared words over all words: one word in common between long questions is chance


@api(
    returns={"caption": "What the image shows."},
    phrases=[
        "describe this picture",
        "what is in the photo",
        "write alt text for an image",
        "tell me what a snapshot shows",
        "label a photograph or screenshot",
        "recognize what a jpg or png pic depicts",
    ],
)
def image_caption(
    state: State, url: Annotated[str, Arg("The image's address, ending in .jpg, .jpeg or .png.", "exact")]
) -> Any:
    """Describes an image in a sentence."""
    return _at(state.index("ImageCaptioning", _captions), url, "image", (".jpg", ".jpeg", ".png"))


@api(
    returns={"transcript": "The words spoken."},
    phrases=[
        "transcribe this audio",
        "turn a voice memo into text",
        "convert a recording into written words",
        "what is being said in the clip",
        "speech to text",
        "type out a voicemail or dictation",
        "write down what they say in a sound file",
        "listen to a wav recording and make subtitles",
    ],
)
def speech_recognition(
    state: State, url: Annotated[str, Arg("The recording's address, ending in .wav.", "exact")]
) -> Any:
    """Transcribes a recording of speech."""
    return _at(state.read("SpeechRecognition"), url, "recording", (".wav",))


@api(
    returns={"answer": "The document's answer."},
    phrases=[
        "ask a question about a file",
        "what does this article say",
        "find the answer in a PDF or report",
        "read the text at a link and tell me",
        "main point of a paper",
        "extract information from a doc, contract or manual",
        "who wrote this page",
    ],
)
def document_q_a(
    state: State,
    url: Annotated[str, Arg("The document's address.", "exact")],
    question: Annotated[str, Arg("The question, in a sentence.", "prose")],
) -> Any:
    """Answers a question about a document."""
    asked = set(words(filled(question, "question")[:LONGEST_QUERY]))
    pairs = _at(state.read("QuestionAnswering"), url, "document")
    likeness = [_likeness(asked, set(words(pair["question"]))) for pair in pairs]
    if max(likeness, default=0) < _LEAST_LIKENESS:
        return "I cannot answer that question from this document."
    return pairs[likeness.index(max(likeness))]["answer"]


@api(
    returns={"status": "The address of what is now playing."},
    phrases=[
        "put on a song",
        "listen to a track or album",
        "start my playlist",
        "I want to hear some tunes",
        "stream my favourite artist, singer or band",
        "queue up jazz, rock, pop or classical",
    ],
)
def play_music(state: State, music_name: Annotated[str, Arg("The title of the piece.")]) -> str:
    """Plays a piece of music."""
    return f"music://{filled(music_name, 'music_name').lower()}"


def _at(table: dict[str, Any], url: str, what: str, endings: tuple[str, ...] = ("",)) -> Any:
    if not url.strip().endswith(endings):
        raise ApiError(f"url must end in {' or '.join(endings)}.")
    return look_up(table, url.strip(), f"{what} at", suggest=False)


def _captions(rows: list[dict[str, str]]) -> dict[str, str]:
    return {row["url"]: row["caption"] for row in reversed(rows)}  # the first row for a url wins


def _likeness(ours: set[str], theirs: set[str]) -> float:
    return len(ours & theirs) / max(len(ours | theirs), 1)
