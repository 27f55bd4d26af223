"""Works out which statement stands for each watched line of a file, and puts a probe ahead of each such statement."""

from __future__ import annotations

# The `ast` module would import others, which a program that tests its own imports could notice.
import _ast as ast

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

# A probe is `MARK[slot] = 1`. The constant is swapped for the table of hits once the code is compiled,
# so that a probe looks up no name and calls no function.
MARK = "provost: the table of hits"
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def first_line(node: Any) -> int:
    return int(min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]))


def is_inert(node: Any) -> bool:
    """Whether a statement only declares or documents something."""
    if isinstance(node, FUNCTIONS):
        return all(is_inert(child) and not isinstance(child, FUNCTIONS) for child in node.body)
    return (
        isinstance(node, (ast.Global, ast.Nonlocal))
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        or (isinstance(node, ast.AnnAssign) and node.value is None)
        or (isinstance(node, ast.ImportFrom) and node.module == "__future__")
    )


def is_for_type_checkers(node: Any) -> bool:
    test = node.test if isinstance(node, ast.If) else None
    return getattr(test, "id", getattr(test, "attr", None)) == "TYPE_CHECKING"


def blocks(node: Any) -> list[list[Any]]:
    """The lists of statements directly inside a statement, in the order of the source."""
    clauses = [clause.body for clause in [*getattr(node, "handlers", []), *getattr(node, "cases", [])]]
    found = [getattr(node, "body", []), *clauses, getattr(node, "orelse", []), getattr(node, "finalbody", [])]
    return [block for block in found if block]


class Probe:
    """Stands ahead of `statement`, which is in `block`. `scope` is the name of the code that runs it."""

    def __init__(self, slot: int, block: list[Any], statement: Any, scope: str, in_function: bool) -> None:
        self.slot, self.block, self.statement, self.scope, self.in_function = slot, block, statement, scope, in_function


class Plan:
    """A file has a slot for each watched line. Lines that run together share the slot of the first."""

    def __init__(self, tree: Any, lines: list[int]) -> None:
        self.free = {line: slot for slot, line in enumerate(lines)}
        self.slots: dict[int, int] = {}
        self.probes: list[Probe] = []
        self.visit(tree.body, "<module>", False)

    def claim(self, first: int, last: int, block: list[Any], statement: Any, scope: str, in_function: bool) -> None:
        lines = [line for line in range(first, last + 1) if line in self.free]
        if lines:
            slot = self.free[lines[0]]
            self.probes.append(Probe(slot, block, statement, scope, in_function))
            for line in lines:
                self.slots[line] = slot
                del self.free[line]

    def visit(self, block: list[Any], scope: str, in_function: bool) -> None:
        for node in block:
            if is_inert(node):
                continue
            inner, start = blocks(node), first_line(node)
            is_function = isinstance(node, FUNCTIONS)
            if not is_function:
                subject = getattr(node, "subject", None)
                head = subject.end_lineno if subject else first_line(inner[0][0]) - 1 if inner else node.end_lineno
                self.claim(start, max(head, node.lineno), block, node, scope, in_function)
                start = max(head, node.lineno) + 1
            name = node.name if is_function or isinstance(node, ast.ClassDef) else scope
            for child in inner:
                if not (child is inner[0] and is_for_type_checkers(node)):
                    # A function's header, and a line such as `else:`, has run once its block is entered.
                    entry = next((it for it in child if isinstance(it, FUNCTIONS) or not is_inert(it)), child[-1])
                    self.claim(start, first_line(child[0]) - 1, child, entry, name, in_function or is_function)
                    self.visit(child, name, in_function or is_function)
                start = child[-1].end_lineno + 1

    def insert(self, index_of: Callable[[Probe], int]) -> None:
        """Adds the probes to the tree. Each has its statement's line, so tracebacks and tracers see no new line."""
        for probe in self.probes:
            line = first_line(probe.statement)
            at: Any = {"lineno": line, "end_lineno": line, "col_offset": 0, "end_col_offset": 0}
            index: Any = ast.Constant(index_of(probe), **at)
            if hasattr(ast, "Index"):
                index = ast.Index(index)
            target = ast.Subscript(ast.Constant(MARK, **at), index, ast.Store(), **at)
            probe.block.insert(probe.block.index(probe.statement), ast.Assign([target], ast.Constant(1, **at), **at))

    def triggers(self) -> dict[tuple[str, int], list[Probe]]:
        """For a tracer: the probes that have been passed once some code, known by its name, reaches a line."""
        found: dict[tuple[str, int], list[Probe]] = {}
        for probe in self.probes:
            for line in range(first_line(probe.statement), probe.statement.end_lineno + 1):
                found.setdefault((probe.scope, line), []).append(probe)
        return found


def parse(source: bytes, path: str) -> Any:
    return compile(source, path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)


def bind(code: CodeType, table: object) -> CodeType:
    """Gives the probes in `code` their table."""

    def bound(constant: object) -> object:
        if isinstance(constant, type(code)):
            return bind(constant, table)
        return table if isinstance(constant, str) and constant == MARK else constant

    return code.replace(co_consts=tuple(map(bound, code.co_consts)))
