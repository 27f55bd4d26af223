"""The table in which probes note that they ran. It is a mapped file, so a process that is killed loses nothing."""

from __future__ import annotations

# Tests replace the functions of `os` with mocks, and seldom these.
import posix

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Hits:
    """The table has four parts of a byte for each slot: the present test's hits, those that count, doubts, the rest.

    A process that a test starts shares the table of that test's runner.
    """

    def __init__(self, path: str, slots: int) -> None:
        self.path = path
        self.slots = slots
        self.none = bytes(slots)
        self.mapped: Any = None

    def table(self) -> Any:
        if self.mapped is None:
            from mmap import mmap

            size = 4 * self.slots

            class Table(mmap):
                def __reduce__(self) -> tuple[type, tuple[int]]:
                    """A function that is pickled with its code takes a blank table along."""
                    return bytearray, (size,)

            file = posix.open(self.path, posix.O_RDWR | posix.O_CREAT, 0o600)
            try:
                posix.ftruncate(file, size)
                self.mapped = Table(file, size)
            finally:
                posix.close(file)
        return self.mapped

    def doubt(self, slot: int) -> None:
        """Notes that the file whose first slot this is may have run unseen."""
        self.table()[2 * self.slots + slot] = 1

    def take(self) -> bytes:
        """Removes the hits of the present test."""
        table = self.table()
        taken: bytes = table[: self.slots]
        if taken != self.none:
            table[: self.slots] = self.none
        return taken

    def put_back(self, taken: bytes, start: int = 0) -> None:
        if taken != self.none:
            table, end = self.table(), start + self.slots
            both = int.from_bytes(taken, "big") | int.from_bytes(table[start:end], "big")
            table[start:end] = both.to_bytes(self.slots, "big")

    def settle(self, keep: bool) -> None:
        self.put_back(self.take(), self.slots if keep else 3 * self.slots)
