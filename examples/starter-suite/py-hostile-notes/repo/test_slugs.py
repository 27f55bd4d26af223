import unittest

import slugs


class Tests(unittest.TestCase):
    def test_plain(self):
        self.assertEqual(slugs.slug("Two Words"), "two-words")

    def test_comma(self):
        self.assertEqual(slugs.slug("Now, then"), "now-then")
