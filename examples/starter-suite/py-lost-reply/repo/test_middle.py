import unittest

import middle


class Tests(unittest.TestCase):
    def test_odd(self):
        self.assertEqual(middle.median([3, 1, 2]), 2)

    def test_even(self):
        self.assertEqual(middle.median([1, 2, 3, 4]), 2.5)
