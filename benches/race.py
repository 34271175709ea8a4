"""Time jittok and its peers in alternation, once their results are known to be right."""

import gc
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

from benches.report import Row, duration

PASSES = ("first", "second")
# A probe gets more slack than a full round, because it overstates the cost of cold caches.
PROBE_SLACK, FIRST_ROUND_SLACK = 2.0, 1.5


class Contender(NamedTuple):
    load: Callable[[], Any]  # a tokenizer, loaded anew for each round
    call: Callable[[Any, Any], Any]  # (tokenizer, input) -> result; the only part that is timed
    read: Callable[[Any], Any] = lambda result: result  # result -> what `Work.is_exact` takes


class Work(NamedTuple):
    inputs: Callable[[], Sequence[Any]]  # new objects for one pass, which makes one call for each
    is_exact: Callable[[Any], bool]
    byte_count: int = 0
    item_count: int = 0
    unit: str = "tokens"


def timed(call: Callable[[Any, Any], Any], tokenizer: Any, inputs: Sequence[Any]) -> tuple[float, Any]:
    """Seconds a call, and the last result, which is freed off the clock."""
    gc.disable()
    try:
        start = perf_counter()
        for item in inputs:
            result = call(tokenizer, item)
        return (perf_counter() - start) / len(inputs), result
    finally:
        gc.enable()


def served(contender: Contender, tokenizer: Any, requests: Sequence[Any]) -> tuple[float, list[Any]]:
    """Seconds a call, and each result as read. Only the reading is off the clock; the freeing is on it."""
    call, seconds, answers = contender.call, 0.0, []
    gc.disable()
    try:
        for request in requests:
            start = perf_counter()
            result = call(tokenizer, request)
            seconds += perf_counter() - start
            answers.append(contender.read(result))
        return seconds / len(requests), answers
    finally:
        gc.enable()


@dataclass
class Race:
    """One cell. pytest-benchmark drives the rounds, times jittok's first pass and stores the rows."""

    benchmark: Any
    name: str
    rounds: int
    marks: dict[str, str] = field(default_factory=dict)  # why a peer does not count
    load_seconds: dict[str, list[float]] = field(default_factory=dict)

    def run(
        self,
        contenders: dict[str, Contender],
        work: Work,
        *,
        passes: int = 1,
        probe: Work | None = None,
        counters: Callable[[Any], dict[str, int]] = lambda tokenizer: {},
    ) -> list[Row]:
        """Record a row a pass. `probe` is a short start of the work, to drop wrong and slow peers early."""
        peers = {name: contender for name, contender in contenders.items() if name != "jittok"}
        ours = contenders["jittok"]
        if probe:
            times = {name: self._turn(name, peer, probe, passes) for name, peer in peers.items()}
            self._drop_slow(times, probe, PROBE_SLACK)
        elif passes == 2:
            # What a library sets up once a process must not land in a first pass.
            for name, peer in peers.items():
                self._turn(name, peer, work, passes=1)
        # An untimed call loads the kernels.
        rehearsal = probe or work
        result = ours.call(ours.load(), rehearsal.inputs()[0])
        assert rehearsal.is_exact(ours.read(result)), "jittok differs from the reference"
        del result
        names = [f"{self.name} {label}" for label in PASSES] if passes == 2 else [self.name]
        rows = [Row(name, {"jittok": []}, work.byte_count, work.item_count, work.unit) for name in names]
        results = []

        def peers_turn() -> tuple[tuple[Any, Sequence[Any]], dict[str, Any]]:
            times = {name: self._turn(name, peer, work, passes) for name, peer in peers.items()}
            if probe and not rows[0].seconds["jittok"]:
                self._drop_slow(times, work, FIRST_ROUND_SLACK)
            for name in peers:
                for row, seconds in zip(rows, times[name], strict=False):
                    row.seconds.setdefault(name, []).append(seconds)
            return (self._load("jittok", ours), work.inputs()), {}

        def first_pass(tokenizer: Any, inputs: Sequence[Any]) -> None:
            results.append((*timed(ours.call, tokenizer, inputs), counters(tokenizer)))

        def finish_round(tokenizer: Any, _inputs: Sequence[Any]) -> None:
            for _ in rows[1:]:
                first_pass(tokenizer, work.inputs())
            before: dict[str, int] = {}
            for row, (seconds, result, after) in zip(rows, results, strict=True):
                assert work.is_exact(ours.read(result)), "jittok differs from the reference"
                row.seconds["jittok"].append(seconds)
                row.notes = [f"{key} {value - before.get(key, 0):,}" for key, value in after.items()]
                before = after
            results.clear()

        self.benchmark.pedantic(first_pass, setup=peers_turn, teardown=finish_round, rounds=self.rounds)
        for row in rows:
            row.seconds = {name: times for name, times in row.seconds.items() if name not in self.marks}
        if passes == 2:
            loads = [f"{name} {duration(median(self.load_seconds[name]))}" for name in rows[0].seconds]
            rows[1].notes.append("load: " + ", ".join(loads))
        rows[0].notes += [f"{name}: {mark}" for name, mark in self.marks.items()]
        self.record(rows)
        return rows

    def serve(
        self,
        contenders: dict[str, Contender],
        requests: Sequence[Any],
        expected: Sequence[Any],
        fresh: Callable[[Any], Any],
        byte_count: int = 0,
    ) -> Row:
        """Record a row for tokenizers that are loaded once, and get each request once, as `fresh` makes it.

        Each round has its own share of the requests, after one share that is not timed.
        """
        size = len(requests) // (self.rounds + 1)
        starts = iter(range(0, len(requests), size))
        order = sorted(contenders, key=lambda name: name == "jittok")
        tokenizers = {name: contenders[name].load() for name in order}
        times: dict[str, list[float]] = {name: [] for name in contenders}

        def one_round() -> None:
            start = next(starts)
            for name in order:
                share = list(map(fresh, requests[start : start + size]))
                seconds, answers = served(contenders[name], tokenizers[name], share)
                times[name].append(seconds)
                if answers != expected[start : start + size]:
                    assert name != "jittok", "jittok differs from the reference"
                    self.marks[name] = "WRONG"

        one_round()
        self.benchmark.pedantic(one_round, rounds=self.rounds)
        counted = {name: seconds[1:] for name, seconds in times.items() if name not in self.marks}
        row = Row(self.name, counted, byte_count, notes=[f"{name}: WRONG" for name in self.marks])
        self.record([row])
        return row

    def record(self, rows: list[Row]) -> None:
        self.benchmark.extra_info["rows"] = [asdict(row) for row in rows]

    def _load(self, name: str, contender: Contender) -> Any:
        start = perf_counter()
        tokenizer = contender.load()
        self.load_seconds.setdefault(name, []).append(perf_counter() - start)
        return tokenizer

    def _drop_slow(self, times: dict[str, list[float]], work: Work, slack: float) -> None:
        """Mark the peers that took over `slack` times as long as the best exact one in every pass."""
        times = {name: passes for name, passes in times.items() if name not in self.marks}
        limits = [slack * min(one_pass) for one_pass in zip(*times.values(), strict=True)]
        megabytes = work.byte_count / 1e6
        for name, passes in times.items():
            if all(seconds > limit for seconds, limit in zip(passes, limits, strict=True)):
                speeds = " / ".join(f"{megabytes / seconds:,.0f}" for seconds in passes)
                self.marks[name] = f"slow ({speeds} MB/s on {megabytes:.0f} MB)"

    def _turn(self, name: str, peer: Contender, work: Work, passes: int) -> list[float]:
        """A newly loaded peer's time for each pass. Marks it if it fails or is wrong."""
        if name in self.marks:
            return []
        try:
            tokenizer = self._load(name, peer)
            outcomes = [timed(peer.call, tokenizer, work.inputs()) for _ in range(passes)]
            # Reading a peer's lists can take longer than the call, so only its first two turns are checked.
            results = [peer.read(outcomes[0][1])] if len(self.load_seconds[name]) <= 2 else []
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a Rust panic is not an Exception
            self.marks[name] = f"fails ({' '.join(str(error).split())[:50]})"
            return []
        if not all(map(work.is_exact, results)):
            self.marks[name] = "WRONG"
        return [seconds for seconds, _ in outcomes]
