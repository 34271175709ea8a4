"""Output keeps its contents as it grows, whichever size of page it gets."""

import numpy as np
import pytest

from jittok import memory
from jittok.memory import GrowingArray


@pytest.mark.parametrize("slow_seconds", [-1, 1000], ids=["small pages", "huge pages"])
@pytest.mark.parametrize("advice", [memory._POPULATE_WRITE, 9999], ids=["populated", "an older kernel"])
def test_a_growing_array_keeps_its_entries(monkeypatch, slow_seconds, advice):
    monkeypatch.setattr(memory, "_SLOW_SECONDS", slow_seconds)
    monkeypatch.setattr(memory, "_POPULATE_WRITE", advice)
    values, array = np.arange(5_000_001, dtype=np.uint32), GrowingArray(np.uint32)
    for some in np.array_split(values, 17):
        array.extend(some)
    assert np.array_equal(array.finish(), values)
