"""The errors that a user can cause and put right."""


class PartgraphError(Exception):
    """A failure whose message says what went wrong and what to do. Exit status 1."""


class InputError(PartgraphError, ValueError):
    """Wrong usage or unusable input. Exit status 2."""


class UnreadableFile(InputError):
    """One input file cannot be used. In a collection it is skipped, and the rest go on."""

    def __init__(self, file: str, reason: str) -> None:
        super().__init__(file, reason)
        self.file = file
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.file}: {self.reason}"
