"""Warn from the caller's own line, however deep in jittok the cause is found."""

import inspect
import warnings

_PASSED_OVER = ("jittok", "contextlib", "functools")
"""The last two stand between jittok's own frames, for a context manager or a cached property."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] in _PASSED_OVER:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
