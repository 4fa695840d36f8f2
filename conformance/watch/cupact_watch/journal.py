"""Reads what the watched processes write. finding.c describes the two files."""

import json
from array import array
from collections import defaultdict
from pathlib import Path
from typing import Any

_CALL_COUNTERS = 64 * 8
MOST_FINDINGS = 65536

Record = dict[str, Any]


class Journal:
    def __init__(self, folder: Path) -> None:
        self._log, self._counts = folder / "log", folder / "counts"
        self._log.touch()
        with self._counts.open("wb") as counts:
            counts.truncate(8 * (_CALL_COUNTERS + 1 + MOST_FINDINGS))
        self._read_up_to = 0
        self.breaches: list[Record] = []
        self.facts: dict[str, set[str]] = defaultdict(set)

    def read_on(self) -> list[Record]:
        """Returns the breaches that are new since the last time."""
        with self._log.open("rb") as log:
            log.seek(self._read_up_to)
            text, newline, _unfinished = log.read().rpartition(b"\n")
        self._read_up_to += len(text + newline)
        known = len(self.breaches)
        for line in text.splitlines():
            try:
                record = json.loads(line.decode(errors="replace"))
            except ValueError:
                record = {"fact": "damaged log", "value": ""}  # The disk was full, perhaps.
            if "fact" in record:
                self.facts[record["fact"]].add(record["value"])
            else:
                self.breaches.append(record)
        return self.breaches[known:]

    def counts(self) -> tuple[int, list[tuple[Record, int]]]:
        """The number of driver calls, and each breach that stands with how often it was seen."""
        numbers = array("Q", self._counts.read_bytes())
        if numbers[_CALL_COUNTERS] > MOST_FINDINGS:
            self.facts["too many findings"].add("")
        times = numbers[_CALL_COUNTERS + 1 :]
        standing = [(each, times[each["slot"]]) for each in self.breaches if times[each["slot"]]]
        return sum(numbers[:_CALL_COUNTERS]), standing
