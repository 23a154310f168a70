"""A cache bounded by the memory that its entries take, not by their number."""

from collections import OrderedDict
from threading import Lock
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class SizedCache(Generic[K, V]):
    """Drops the least recently used entries once their stated sizes add up to more than `capacity` bytes."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.size = 0
        self._entries: OrderedDict[K, tuple[K, V, int]] = OrderedDict()
        self._lock = Lock()

    def get(self, key: K) -> V | None:
        with self._lock:
            entry = self._entries.get(key)
            if entry is None:
                return None
            self._entries.move_to_end(entry[0])  # The stored key matches by identity, which saves a comparison.
            return entry[1]

    def put(self, key: K, value: V, size: int) -> V:
        with self._lock:
            if size <= self.capacity and key not in self._entries:
                self._entries[key] = (key, value, size)
                self.size += size
                while self.size > self.capacity:
                    self.size -= self._entries.popitem(last=False)[1][2]
        return value
