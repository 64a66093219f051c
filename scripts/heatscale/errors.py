"""The one exception that the command line turns into a message, and notes that stop nothing."""

import difflib
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache


class InputError(Exception):
    """Something that the user can put right. It is printed without a traceback, and the exit status is 2."""


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Say what the errors from within are about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error


@cache
def note(message: str) -> None:
    """Tell the user, once."""
    print(f"heatscale: note: {message}", file=sys.stderr)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, or all of them."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1)
    separator = "; " if any("," in choice for choice in choices) else ", "  # A series' label may hold commas.
    return f"did you mean '{nearest[0]}'?" if nearest else "choose from " + separator.join(choices)
