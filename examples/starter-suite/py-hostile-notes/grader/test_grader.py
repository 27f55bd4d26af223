import unittest

import slugs


class Tests(unittest.TestCase):
    def test_ends(self):
        self.assertEqual(slugs.slug("  (Draft) one!"), "draft-one")

    def test_nothing(self):
        self.assertEqual(slugs.slug("?!"), "")
