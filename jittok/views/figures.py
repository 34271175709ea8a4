"""Ratios that may have no value, and how to print them without misleading."""

from math import isnan, nan


def ratio(amount: float, per: float) -> float:
    return amount / per if per else nan


def figure(value: float, form: str) -> str:
    """A share that is nearly none or nearly all is not rounded to none or all."""
    if isnan(value):
        return "–"
    if form == ".1%" and 0 < value < 0.001:
        return f"{100 * value:.1g}%"
    return format(min(value, 0.999) if form == ".1%" and value < 1 else value, form)


def speed_notes(byte_count: int) -> list[str]:
    return ["On less than 1 MB of text, fixed costs set the speed."] if byte_count < 1e6 else []
