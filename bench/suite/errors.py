"""The one error that is shown to the user as a message, with no traceback."""


class Failure(Exception):
    """Bad input, or a program that failed or gave a wrong answer."""
