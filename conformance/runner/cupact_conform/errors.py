"""The one error that users see."""


class CannotRun(Exception):
    """Nothing can be judged. The message is the cause, and the exit status is 2."""
