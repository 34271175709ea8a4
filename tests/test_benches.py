"""The benchmark harness's arithmetic and verdicts, on a made-up clock and made-up peers."""

import json

import pytest

from benches import baseline, race, rank_files
from benches.race import Contender, Race, Work
from benches.report import Row


class Rounds:
    """Calls things in the order that pytest-benchmark's `pedantic` does."""

    def __init__(self):
        self.extra_info = {}

    def pedantic(self, target, setup, teardown, rounds):
        for _ in range(rounds):
            arguments, _ = setup()
            target(*arguments)
            teardown(*arguments)


@pytest.fixture
def calls(monkeypatch):
    """The (name, seconds) of each call so far, whose sum is the clock."""
    log = []
    monkeypatch.setattr(race, "perf_counter", lambda: sum(seconds for _, seconds in log))
    return log


def runner(calls, name, costs, answer="right"):
    """Takes `costs[n]` seconds for the nth call after loading."""

    def call(remaining, _text):
        calls.append((name, next(remaining)))
        return answer

    return Contender(lambda: iter(costs), call)


WORK = Work(lambda: ["text"], lambda result: result == "right", byte_count=10**6)


def test_ratio_is_the_median_of_each_rounds_ratio():
    row = Row("cell", {"jittok": [1, 10, 2], "slow": [9, 90, 1], "quick": [3, 20, 8]})
    assert (row.fastest_peer, row.ratio) == ("quick", 3)
    assert Row("alone", {"jittok": [1]}).ratio is None


def test_contenders_alternate_and_each_pass_has_its_own_fastest_peer(calls):
    costs = {"jittok": [2, 1], "a": [4, 4], "b": [6, 3]}
    field = {name: runner(calls, name, cost) for name, cost in costs.items()}
    rows = Race(Rounds(), "cell", rounds=2).run(field, WORK, passes=2)
    assert [(row.name, row.fastest_peer, row.ratio) for row in rows] == [
        ("cell first", "a", 2),
        ("cell second", "b", 3),
    ]
    assert [name for name, _ in calls[-12:]] == ["a", "a", "b", "b", "jittok", "jittok"] * 2


def test_wrong_and_failing_peers_are_marked_and_not_counted(calls):
    field = {
        "jittok": runner(calls, "jittok", [2]),
        "exact": runner(calls, "exact", [8]),
        "hasty": runner(calls, "hasty", [1], answer="wrong"),
        "broken": Contender(lambda: 1 / 0, print),
    }
    [row] = Race(Rounds(), "cell", rounds=3).run(field, WORK)
    assert row.ratio == 4
    assert row.notes == ["hasty: WRONG", "broken: fails (division by zero)"]


def test_a_wrong_jittok_fails_the_cell(calls):
    with pytest.raises(AssertionError, match="jittok differs"):
        Race(Rounds(), "cell", rounds=1).run({"jittok": runner(calls, "jittok", [1], "wrong")}, WORK)


def test_the_probe_drops_only_peers_that_are_slow_in_both_passes_beside_an_exact_one(calls):
    costs = {"jittok": [1, 1], "best": [4, 4], "warms_up": [40, 5], "slow": [10, 10]}
    field = {name: runner(calls, name, cost) for name, cost in costs.items()}
    field["hasty"] = runner(calls, "hasty", [1, 1], answer="wrong")
    first, _ = Race(Rounds(), "cell", rounds=3).run(field, WORK, passes=2, probe=WORK)
    assert set(first.seconds) == {"jittok", "best", "warms_up"}
    assert calls.count(("slow", 10)) == 2


def with_ratio(name, ratio):
    return Row(name, {"jittok": [1], "peer": [ratio]})


def test_compare_reports_only_a_large_fall(tmp_path):
    path = tmp_path / "baseline.json"
    baseline.write(path, [with_ratio("a", 2)], None)
    baseline.write(path, [with_ratio("b", 2)], None)
    stored = baseline.read(path, None)
    rows = [with_ratio("a", 1.6), with_ratio("b", 1.4), with_ratio("new", 0.1)]
    assert baseline.regressions(rows, stored, 0.25) == ["b fell from 2.00x to 1.40x."]
    assert "nothing was compared" in baseline.regressions(rows[2:], stored, 0.25)[0]
    assert "no exact peer" in baseline.regressions([Row("a", {"jittok": [1]})], stored, 0.25)[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[", "not a baseline"),
        ('{"version": 2, "max_mb": null, "ratios": {}}', "version 2"),
        ('{"version": 1, "max_mb": 5, "ratios": {"a": 2.0}}', "--max-mb 5"),
    ],
)
def test_an_unusable_baseline_is_refused(tmp_path, content, message):
    (tmp_path / "baseline.json").write_text(content)
    with pytest.raises(SystemExit, match=message):
        baseline.read(tmp_path / "baseline.json", None)


def test_ranks_survive_conversion_to_tokenizer_json_and_back(tmp_path):
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"ab": 256, b" a": 257, b" ab": 258}
    path = tmp_path / "tokenizer.json"
    path.write_text(rank_files.to_tokenizer_json(ranks, rank_files.O200K))
    assert json.loads(path.read_text())["model"]["merges"] == [
        ["a", "b"],
        ["Ġ", "a"],
        ["Ġ", "ab"],
        ["Ġa", "b"],
    ]
    assert rank_files.from_tokenizer_json(path) == (ranks, rank_files.O200K)
