"""The one kind of error that users are meant to see."""


class InputError(ValueError):
    """A fault that the user can mend. Its message names the file, the cause and the remedy."""
