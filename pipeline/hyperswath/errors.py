"""The two failures that reach a user as one message rather than a traceback."""


class InputError(ValueError):
    """Bad input or usage. The message names the file, the value received and the remedy."""


def how_to_install(extra: str) -> str:
    """The remedy for a missing optional dependency."""
    return f"Install the {extra} extra: pip install '.[{extra}]' in a clone of hyperswath."


class RunError(RuntimeError):
    """Sound input that could not be processed, for want of workers, memory or disk."""
