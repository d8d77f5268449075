"""The one error that interfaces show to people."""


class InputError(ValueError):
    """Input that cannot be used. The message names the cause, in words fit for the person who gave it."""
