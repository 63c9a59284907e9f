"""An exception for each of the library's status codes."""

import collections
import sys
import traceback
from types import CodeType, FrameType

Stack = list[tuple[CodeType, int]]
MOST_FRAMES = 32

# The latest exceptions of callbacks, with their texts, until their calls' errors are raised.
causes: collections.deque[tuple[bytes, BaseException]] = collections.deque(maxlen=8)


class Error(Exception):
    """The base of meshrun's errors. Where Python has a fitting exception, they derive from it too.

    `code` is the library's status code. For an error that arose in an asynchronous call,
    `call_stack` says where that call was made.
    """

    code = 2
    call_stack: traceback.StackSummary | None = None


class CancelledError(Error):
    code = 1


class InvalidArgumentError(Error, ValueError):
    code = 3


class ArgumentError(InvalidArgumentError, TypeError):
    """The tree, shape or type of a call's argument is wrong."""


class DeadlineExceededError(Error, TimeoutError):
    code = 4


class NotFoundError(Error, FileNotFoundError):
    code = 5


class AlreadyExistsError(Error):
    code = 6


class PermissionDeniedError(Error, PermissionError):
    code = 7


class ResourceExhaustedError(Error, MemoryError):
    code = 8


class FailedPreconditionError(Error, RuntimeError):
    code = 9


class AbortedError(Error):
    code = 10


class OutOfRangeError(Error):
    code = 11


class UnimplementedError(Error, NotImplementedError):
    code = 12


class InternalError(Error):
    code = 13


class UnavailableError(Error):
    code = 14


class DataLossError(Error):
    code = 15


class UnauthenticatedError(Error):
    code = 16


CLASSES = {kind.code: kind for kind in Error.__subclasses__()}


def is_own(code: CodeType) -> bool:
    return code.co_filename.startswith(__file__.rpartition("/")[0] + "/")


def capture_stack() -> Stack:
    """The caller's frames, innermost first. It runs at each asynchronous call, so it is bare."""
    stack: Stack = []
    frame: FrameType | None = sys._getframe().f_back
    while frame and len(stack) < MOST_FRAMES:
        stack.append((frame.f_code, frame.f_lineno))
        frame = frame.f_back
    return stack


def find_caller() -> str | None:
    """Where the user's code called the package, as "file:line"."""
    places = (f"{code.co_filename}:{line}" for code, line in capture_stack() if not is_own(code))
    return next(places, None)


def make_error(code: int, message: bytes, stack: Stack | None) -> Error:
    error = CLASSES.get(code, Error)(message.decode(errors="replace"))
    for text, cause in list(causes):
        if message.endswith(text):
            error.__cause__ = cause
    if error.__cause__:
        causes.clear()
    if stack:
        error.call_stack = traceback.StackSummary.from_list(
            traceback.FrameSummary(function.co_filename, line, function.co_name)
            for function, line in reversed(stack)
            if not is_own(function)
        )
        frames = "".join(error.call_stack.format()).rstrip()
        error.add_note(f"It arose in the asynchronous call made here:\n{frames}")
    return error
