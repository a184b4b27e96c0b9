"""The error that users are meant to read."""


class InputError(ValueError):
    """Something that the user supplied is wrong. The message is one line that names the place and the cause."""
