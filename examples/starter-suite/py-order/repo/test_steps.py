import unittest

import steps


class Tests(unittest.TestCase):
    def test_chain(self):
        self.assertEqual(steps.order({"a": ["b"], "b": ["c"]}), ["c", "b", "a"])
