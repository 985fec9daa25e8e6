"""The ways in which a step is lost before its result can be compared."""


class Fault(Exception):
    """The class of a wrong verdict, and its cause as a sentence."""

    def __init__(self, error_class: str, cause: str) -> None:
        super().__init__(f"{cause} That would end the original's whole run." if error_class == "CRASH" else cause)
        self.error_class = error_class
        self.cause = cause
