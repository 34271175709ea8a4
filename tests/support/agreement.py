"""Assert that jittok agrees with a reference, with a failure message short enough to read."""

import pytest


def assert_same_ids(tok, reference, texts, *, specials=False, template=True, threads=None):
    """Encode `texts` as one batch, and compare each row with the reference's ids."""
    batch = tok.encode_batch(
        texts, add_special_tokens=template, allowed_special="all" if specials else (), threads=threads
    )
    assert len(batch) == len(texts)
    for row, text in enumerate(texts):
        expected = reference.encode(text, specials=specials, template=template)
        assert_equal_ids(batch[row].tolist(), expected, f"row {row}, {text[:200]!a}")
    return batch


def assert_equal_ids(found, expected, where="the text"):
    """`assert found == expected`, for lists on which pytest's own comparison would take minutes."""
    if found == expected:
        return
    pairs = enumerate(zip(found, expected, strict=False))
    index = next((index for index, (a, b) in pairs if a != b), min(len(found), len(expected)))
    near = slice(max(0, index - 3), index + 8)
    pytest.fail(
        f"{where}: {len(found)} ids, expected {len(expected)}. The first difference is at {index}: "
        f"found {found[near]}, expected {expected[near]}"
    )
