import pytest

from jittok.corpora import records


@pytest.fixture(params=[61, records.BLOCK_BYTES], ids=["small blocks", "usual blocks"])
def any_blocks(request, monkeypatch):
    """In small blocks, short samples take the paths of huge files and documents."""
    monkeypatch.setattr(records, "BLOCK_BYTES", request.param)
