"""Hold this process to its thread count and give it only the cells of that count."""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import pytest

from benches import old_tokenizers
from benches.race import Race
from benches.settings import OPTIONS, THREADS, TRANSFORMERS_FOLDER, TRL_FOLDER


def pytest_configure() -> None:
    # Affinity also binds the peers that have no thread setting; threads started later inherit it.
    if THREADS and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    unmarked = pytest.mark.threads(1).mark
    items[:] = [item for item in items if item.get_closest_marker("threads", unmarked).args == (THREADS,)]


@pytest.fixture(scope="module")
def transformers_and_trl() -> Iterator[None]:
    """Let the two be imported, with the older tokenizers that they need."""
    folders = [str(TRANSFORMERS_FOLDER), str(TRL_FOLDER)]
    with old_tokenizers.in_place(), mock.patch.object(sys, "path", [*folders, *sys.path]):
        yield


@pytest.fixture
def race(benchmark, request: pytest.FixtureRequest) -> Race:
    if hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) < THREADS:
        pytest.skip(f"needs {THREADS} cores")
    return Race(benchmark, request.node.name.removeprefix("bench_"), OPTIONS.rounds)


@pytest.fixture
def scratch() -> Iterator[Path]:
    """pytest would keep its own temporary folders, and these are large."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)
