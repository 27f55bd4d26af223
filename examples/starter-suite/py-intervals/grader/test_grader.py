import unittest

import intervals


class Tests(unittest.TestCase):
    def test_contained(self):
        self.assertEqual(intervals.merge([(1, 9), (2, 3), (4, 5)]), [(1, 9)])

    def test_chain(self):
        self.assertEqual(intervals.merge([(3, 4), (1, 2), (2, 3)]), [(1, 4)])
