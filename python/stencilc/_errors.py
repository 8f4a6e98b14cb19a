class Error(Exception):
    """The base of everything that stencilc raises."""

    steps_done: int | None = None
    """If a bad index, a bad list or a NaN has ended a run: the whole steps that it had done."""


class ProgramError(Error, ValueError):
    """The program is wrong whatever it is run on."""


class ArgumentError(Error, ValueError, TypeError):
    """An array, a value or a file does not suit the program."""


class ScheduleError(Error, ValueError):
    """The schedule or the launch shape is illegal or does not fit."""


class ToolchainError(Error, RuntimeError):
    """Clang, NVRTC or MPI is missing, or has failed."""


class DeviceError(Error, RuntimeError):
    """The device is missing, is out of memory, or has failed."""


class InternalError(Error, RuntimeError):
    """A fault in stencilc itself."""


class StencilcWarning(UserWarning):
    """Trouble that costs time and changes no result, such as a cache that cannot be written."""
