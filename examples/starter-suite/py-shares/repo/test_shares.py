import unittest

import shares


class Tests(unittest.TestCase):
    def test_even(self):
        self.assertEqual(shares.split(9, 3), [3, 3, 3])

    def test_one_over(self):
        self.assertEqual(shares.split(10, 3), [4, 3, 3])
