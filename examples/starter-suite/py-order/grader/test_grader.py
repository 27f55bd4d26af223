import unittest

import steps


class Tests(unittest.TestCase):
    def test_diamond(self):
        self.assertEqual(steps.order({"a": ["b", "c"], "b": ["d"], "c": ["d"]}), ["d", "b", "c", "a"])

    def test_cycle(self):
        self.assertRaises(ValueError, steps.order, {"a": ["b"], "b": ["a"]})
