"""Check that an argument is an integer between two bounds."""

from jittok.errors import InvalidValueError, checked_integer


def checked_between(
    name: str, value: object, least: int, most: int, why_least: str = "", why_most: str = ""
) -> int:
    """Both bounds are allowed. In the error, each reason follows its bound."""
    if not least <= (number := checked_integer(name, value)) <= most:
        raise InvalidValueError(
            f"{name} must be from {least:,}{why_least} to {most:,}{why_most}, not {number:,}."
        )
    return number
