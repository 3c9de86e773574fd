"""The errors that Kiln raises."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kiln._values import Diagnostic


class Error(Exception):
    """The base of all that Kiln raises."""


class ArgumentError(Error, ValueError, TypeError):
    """A call was wrong: a kernel argument, a launch shape, a name or an option."""


class StencilError(ArgumentError):
    """A stencil's text is at fault, or an argument does not fit what the text does with it."""

    line: int
    column: int


class ClosedError(Error, ValueError):
    """An object was used after its `close`."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class FormatError(Error, ValueError):
    """Bytes are damaged, or are not what they were said to be."""


class ToolkitError(Error):
    """A CUDA library or a GPU is missing, or the versions found do not fit together."""


class DriverError(Error):
    """A call to the CUDA driver failed, with the CUresult `code`."""

    code: int


class BuildError(Error):
    """A compiler or linker refused its input. In `log`, bytes that are not UTF-8 show as \\xe9."""

    log: str
    options: list[str]
    diagnostics: list["Diagnostic"]


class CompileError(BuildError):
    """A compiler refused its input."""


class LinkError(BuildError):
    """A linker refused its input."""


class WorkerError(Error):
    """The process that ran a job crashed, ran out of memory or could not start."""


class TimeLimitError(WorkerError):
    """A job ran for longer than its limit."""


def _publish(error: type[Error]) -> None:
    """Sets the module of `error` and its subclasses, so tracebacks and pickles use public names."""
    error.__module__ = "kiln"
    for derived in error.__subclasses__():
        _publish(derived)


_publish(Error)
