"""Fixtures and settings for all tests. They use the user's own caches of kernels and hub files."""

import gc
import os

import pytest

import jittok
from tests.support import vocabularies

# tokenizers prints a warning in every forked child once its own thread pool has run.
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
# The references' vocabularies are millions of live objects. By default, walking them took a tenth of the run.
gc.set_threshold(10_000, 10, 30)


def pytest_sessionfinish():
    gc.freeze()  # Else pytest and the interpreter walk them several times more on their way out.


@pytest.fixture(scope="module", autouse=True)
def _free_vocabularies_after_slow_files(request):
    """Slow tests fill the caches of every vocabulary and reference, which is gigabytes for each worker."""
    yield
    if any(item.path == request.path and item.get_closest_marker("slow") for item in request.session.items):
        vocabularies.tokenizer.cache_clear()
        vocabularies.reference.cache_clear()
        gc.collect()


@pytest.fixture(scope="session")
def gpt2():
    """The embedded vocabulary, shared by all tests: assume nothing about its word cache."""
    return jittok.load()
