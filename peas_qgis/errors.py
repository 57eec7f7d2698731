"""The errors that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A fault that the user can mend. Its message names the file, the cause and the remedy."""


@contextmanager
def writing(*kinds: type[Exception]) -> Iterator[None]:
    """Turn a library's failure to write into the OSError that it is."""
    try:
        yield
    except kinds as error:
        cause = error.__cause__ or error
        raise OSError(
            f"The output could not be written ({cause}). Check that its disk is not full."
        ) from error
