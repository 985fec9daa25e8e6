"""A model's news of its download and loading, as progress."""

from goldcall.agent import Emit, Streamed, Working
from goldcall.dialogues import Progress


def loading(show: Progress) -> Emit:
    def emit(event: Streamed | Working) -> None:
        if isinstance(event, Working):
            show(event.what, event.done, event.total)

    return emit
