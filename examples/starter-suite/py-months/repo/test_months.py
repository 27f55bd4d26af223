import datetime
import unittest

import months


class Tests(unittest.TestCase):
    def test_within_a_year(self):
        self.assertEqual(months.add_months(datetime.date(2023, 3, 5), 2), datetime.date(2023, 5, 5))
