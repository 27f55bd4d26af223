import unittest

from app import connect, errors, find, store

FIELDS = {"name": "A customer", "email": "customer@shop.example", "message": "A new site", "budget": "5000"}


class EnquiryTest(unittest.TestCase):
    def test_a_blank_name_is_an_error(self):
        self.assertEqual(errors({**FIELDS, "name": " "}), ["Name is required."])

    def test_an_enquiry_is_found_by_its_operation(self):
        database = connect(":memory:")
        store(database, "one", FIELDS)
        store(database, "two", {**FIELDS, "message": "Another"})
        self.assertEqual([record["message"] for record in find(database, {"operation": "two"})], ["Another"])
