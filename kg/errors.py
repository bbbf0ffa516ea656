"""The errors that kbground raises. Each message is one line that a user can act on."""


class KbgroundError(Exception):
    """A failure that is not the fault of the input, such as an unreachable server."""


class InputError(KbgroundError, ValueError):
    """Bad input: a file, phrase, query or setting that kbground refuses."""


class LimitError(InputError):
    """Input past a stated limit of size."""


class UnavailableError(KbgroundError):
    """A server that kbground needs cannot be reached; trying again later may work."""
