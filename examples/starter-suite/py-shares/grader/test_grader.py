import unittest

import shares


class Tests(unittest.TestCase):
    def test_two_over(self):
        self.assertEqual(shares.split(11, 3), [4, 4, 3])

    def test_refund(self):
        self.assertEqual(shares.split(-10, 3), [-3, -3, -4])

    def test_large(self):
        self.assertEqual(sum(shares.split(10**18 + 1, 2)), 10**18 + 1)
