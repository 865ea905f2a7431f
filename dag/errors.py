"""The one error for other people's mistakes."""


class Invalid(ValueError):
    """Data from outside failed a check. The message says which, and never quotes private content.

    Our own mistakes are never `Invalid`, so catching it cannot hide a bug.
    """
