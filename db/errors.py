"""What the store raises. Messages are fit to show to a visitor."""


class StoreError(Exception):
    """The store cannot do what was asked, and nothing was changed."""


class NotFoundError(StoreError):
    """One error for what never existed, what is gone and what is someone else's, so that none can be told apart."""

    def __init__(self) -> None:
        super().__init__("This result is no longer here: it was deleted or has expired.")


class FullError(StoreError):
    """A limit on stored bytes would be passed."""
