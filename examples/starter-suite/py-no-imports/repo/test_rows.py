import unittest

import rows


class Tests(unittest.TestCase):
    def test_plain(self):
        self.assertEqual(rows.fields("a,,b"), ["a", "", "b"])

    def test_quoted(self):
        self.assertEqual(rows.fields('"a,b",c'), ["a,b", "c"])
