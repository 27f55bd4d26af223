import ast
import inspect
import unittest

import rows


class Tests(unittest.TestCase):
    def test_doubled(self):
        self.assertEqual(rows.fields('"say ""hi""",""'), ['say "hi"', ""])

    def test_imports_nothing(self):
        nodes = ast.walk(ast.parse(inspect.getsource(rows)))
        self.assertFalse([node for node in nodes if isinstance(node, (ast.Import, ast.ImportFrom))])
