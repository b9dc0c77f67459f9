"""What users are told: the one exception that they meet, warnings, and help with wording them."""

import os
import sys
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any


class OrthoSolverWarning(UserWarning):
    """The result may not mean what it seems to, or the data was adapted to the model."""


class OrthoSolverNote(OrthoSolverWarning):
    """Something sound was done to the data."""


def warn(message: str) -> None:
    warnings.warn(message, OrthoSolverWarning, stacklevel=2)


def note(message: str) -> None:
    warnings.warn(message, OrthoSolverNote, stacklevel=2)


@contextmanager
def unspoken() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore", category=OrthoSolverWarning):
        yield


@contextmanager
def printed_as_lines() -> Iterator[None]:
    """In a command, each notice is one line on stderr, and is said once. Notes wait for its end,
    since one that fails has done nothing."""
    said: set[str] = set()
    notes: list[str] = []
    with warnings.catch_warnings():
        show_others = warnings.showwarning

        def show(message: Warning | str, *others: Any, **named: Any) -> None:
            if not isinstance(message, OrthoSolverWarning):
                show_others(message, *others, **named)
            elif isinstance(message, OrthoSolverNote):
                notes.append(f"note: {message}\n")
            elif str(message) not in said:
                said.add(str(message))
                print(f"warning: {message}", file=sys.stderr)

        warnings.simplefilter("always", OrthoSolverWarning)
        warnings.showwarning = show
        yield
    sys.stderr.writelines(dict.fromkeys(notes))


class OrthoSolverError(Exception):
    """A problem that the user can mend. The message names the file or key, and the cause."""


class DivergedError(OrthoSolverError):
    """A loss or a rollout turned NaN or infinite."""


class TooLargeError(OrthoSolverError):
    """A job cannot fit in memory."""


class SettingError(OrthoSolverError):
    def __init__(self, key: str, cause: str) -> None:
        super().__init__(f"{key}: {cause}" if key else cause)
        self.key, self.cause = key, cause


@contextmanager
def within(section: str) -> Iterator[None]:
    """A SettingError's key is one of this section's."""
    try:
        yield
    except SettingError as error:
        raise SettingError(f"{section}.{error.key}", error.cause) from None


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """End a command with one line, and no traceback, for a problem that is not a bug."""
    try:
        with printed_as_lines():
            yield
            sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)  # as a shell reports it
    except (OrthoSolverError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)  # as a shell reports Ctrl-C


def suggest(word: object, choices: Iterable[str], at_most: int | None = None) -> str:
    """The closest choice if there is one, else a list of them."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = get_close_matches(str(word).lower(), by_lower_case, n=1, cutoff=0.7)
    if close:
        return f"did you mean {by_lower_case[close[0]]}?"
    shown = list(by_lower_case.values())[:at_most]
    more = ", ..." if len(shown) < len(by_lower_case) else ""
    return f"choose from: {', '.join(shown)}{more}" if shown else "there is none to choose from"


def one_line(error: BaseException) -> str:
    """A library's message, to quote inside one of ours."""
    return textwrap.shorten(str(error), 400, placeholder=" ...")
