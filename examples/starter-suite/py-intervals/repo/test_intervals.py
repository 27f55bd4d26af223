import unittest

import intervals


class Tests(unittest.TestCase):
    def test_apart(self):
        self.assertEqual(intervals.merge([(4, 5), (1, 2)]), [(1, 2), (4, 5)])

    def test_touching(self):
        self.assertEqual(intervals.merge([(1, 2), (2, 3)]), [(1, 3)])
