"""The one exception that users meet, and help with wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class OrthoSolverError(Exception):
    """A problem that the user can mend. The message names the file or key, and the cause."""


def suggest(word: object, choices: Iterable[str]) -> str:
    """The closest choice if there is one, else all of them."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = get_close_matches(str(word).lower(), by_lower_case, n=1, cutoff=0.7)
    if close:
        return f"did you mean {by_lower_case[close[0]]}?"
    return f"choose from: {', '.join(by_lower_case.values())}"
