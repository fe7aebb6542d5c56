"""Errors that users can act on. The command line and the workflow print them without a traceback."""


class MvcpipeError(Exception):
    """Base class of the errors whose message is meant for users."""


class InputError(MvcpipeError, ValueError):
    """A file, an array or a parameter is invalid."""


class RefusedError(InputError):
    """The data is valid, but the method does not support it. Result tables show the message."""


class TrainingError(MvcpipeError, RuntimeError):
    """Fitting gave no usable result."""


def format_missing_extra(requirement: str, extra: str) -> str:
    """Return `requirement`, followed by the command that installs the optional dependencies `extra`."""
    return f"{requirement}. In mvcpipe's source directory, run: uv tool install --python 3.14 '.[{extra}]'"
