import unittest

import middle


class Tests(unittest.TestCase):
    def test_unchanged(self):
        values = [4, 1]
        self.assertEqual((middle.median(values), values), (2.5, [4, 1]))
