import unittest

from lru import LRUCache


class LRUTest(unittest.TestCase):
    def test_returns_what_was_stored(self):
        cache = LRUCache(2)
        cache.put("a", 1)
        self.assertEqual(cache.get("a"), 1)

    def test_keeps_to_its_capacity(self):
        cache = LRUCache(2)
        for number, key in enumerate("abc"):
            cache.put(key, number)
        self.assertEqual(len(cache.entries), 2)

    def test_evicts_the_oldest(self):
        cache = LRUCache(2)
        for number, key in enumerate("abc"):
            cache.put(key, number)
        self.assertEqual(list(cache.entries), ["b", "c"])
