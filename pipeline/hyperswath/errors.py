"""The two failures that reach a user as one message rather than a traceback."""


class InputError(ValueError):
    """Bad input or usage. The message names the file, the value received and the remedy."""


class RunError(RuntimeError):
    """Sound input that could not be processed, for want of workers, memory or disk."""
