import datetime
import unittest

import months


class Tests(unittest.TestCase):
    def test_leap_year(self):
        self.assertEqual(months.add_months(datetime.date(2024, 1, 31), 1), datetime.date(2024, 2, 29))

    def test_backwards(self):
        self.assertEqual(months.add_months(datetime.date(2024, 1, 31), -2), datetime.date(2023, 11, 30))

    def test_december(self):
        self.assertEqual(months.add_months(datetime.date(2023, 11, 1), 13), datetime.date(2024, 12, 1))
