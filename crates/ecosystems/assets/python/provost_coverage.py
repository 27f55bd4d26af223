"""Notes which watched lines run in this process.

A watched file gets probes as it is imported. One that is run in another way, as a script is, is traced.
"""

from __future__ import annotations

import _io
import os
import posix
import sys
from _frozen_importlib_external import SourceFileLoader

from provost_hits import Hits

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

# Names the table of the runner that started this process. A process adds its id to a name that ends in `-`.
TABLE = "PROVOST_PYTHON_HITS"


def read(path: str) -> bytes:
    with _io.FileIO(path) as file:
        return file.readall()


class Watched:
    def __init__(self, path: str, lines: list[int], start: int) -> None:
        self.path, self.lines, self.start = path, lines, start
        self.folder, self.name = path.split("/")[-2:]

    def is_at(self, path: str, repository: str) -> bool:
        """Whether `path` is this file, or a copy that a build or an installation made of it."""
        try:
            ours, theirs = posix.stat(self.path), posix.stat(path)
            if (ours.st_dev, ours.st_ino) == (theirs.st_dev, theirs.st_ino):
                return True
            is_copy = "-packages/" in path or "/build/" in path or (path[0] == "/" and not path.startswith(repository))
            is_alike = self.name != "__init__.py" or path.endswith(f"/{self.folder}/{self.name}")
            return is_copy and is_alike and read(path) == read(self.path)
        except (OSError, ValueError):
            return False


class Recorder:
    def __init__(self, scratch: str, listing: bytes, load: Callable[[str], Any]) -> None:
        self.scratch, self.load = scratch, load
        self.repository, *fields = os.fsdecode(listing).split("\0")[:-1]
        self.files: list[Watched] = []
        slots = 0
        for path, lines in zip(fields[::2], fields[1::2]):
            self.files.append(Watched(path, [int(line) for line in lines.split()], slots))
            slots += len(self.files[-1].lines)
        self.names = {file.name for file in self.files}
        table = os.environ.get(TABLE, f"{scratch}/focus/hits-")
        self.owns_table = table.endswith("-")
        self.hits = Hits(f"{table}{posix.getpid()}." if self.owns_table else table, slots)
        # What the processes that this one starts are told. It is empty until a runner has begun.
        self.shared = table if TABLE in os.environ else ""
        self.probed: dict[int, CodeType] = {}
        self.traced: dict[str, tuple[Watched, Any]] = {}
        self.tracer = self.trace_call

    def share(self, suffix: str = "") -> None:
        """Has the processes that this one starts use its table, or with the suffix `-`, tables named after it."""
        self.hits.table()
        self.shared = os.environ[TABLE] = self.hits.path + suffix

    def unshare(self) -> None:
        self.shared = ""
        os.environ.pop(TABLE, None)

    def find(self, path: object) -> Watched | None:
        if not isinstance(path, str) or path.rpartition("/")[2] not in self.names:
            return None
        return next((it for it in self.files if path.endswith(it.name) and it.is_at(path, self.repository)), None)

    def index(self, file: Watched, probe: Any) -> int:
        # A module's own statements run once, during whichever test imports it first, and serve all later tests.
        counts_anyway = self.owns_table and not probe.in_function
        return int(file.start + probe.slot + (self.hits.slots if counts_anyway else 0))

    def compile(self, file: Watched, path: str, rewrite: Callable[[Any, bytes], None] | None = None) -> CodeType | None:
        """The code of `file` with probes, or None if it is to be loaded as usual."""
        try:
            probes, source = self.load("provost_probes"), read(path)
            tree = probes.parse(source, path)
            # Numba compiles a function's bytecode, and would refuse a probe.
            if b"numba" in source:
                self.hits.doubt(file.start)
            else:
                probes.Plan(tree, file.lines).insert(lambda probe: self.index(file, probe))
            if rewrite:
                rewrite(tree, source)
            code: CodeType = probes.bind(compile(tree, path, "exec", dont_inherit=True), self.hits.table())
        except Exception:
            return None
        self.probed[id(code)] = code
        return code

    def start(self) -> None:
        get_code, to_code = SourceFileLoader.get_code, SourceFileLoader.source_to_code

        def get_probed_code(loader: Any, fullname: str) -> CodeType | None:
            """Neither reads nor writes the cached bytecode of a watched file."""
            is_plain = getattr(loader.source_to_code, "__func__", None) is to_code
            file = self.find(getattr(loader, "path", None)) if is_plain else None
            return (file and self.compile(file, loader.path)) or get_code(loader, fullname)

        def audit(event: str, args: tuple[Any, ...]) -> None:
            if event == "exec" or (event == "import" and args[1]):
                try:  # noqa: SIM105
                    self.notice_code(args[0]) if event == "exec" else self.notice_extension(args[1])
                except Exception:
                    pass

        SourceFileLoader.get_code = get_probed_code  # type: ignore[method-assign,assignment]
        sys.addaudithook(audit)

    def attach_rewriter(self, module: Any) -> None:
        """pytest compiles plugins and test files itself. `module` is `_pytest.assertion.rewrite`."""
        read_cached = module._read_pyc

        def read_probed(source: Any, *args: Any, **named: Any) -> Any:
            path, config = str(source), getattr(sys._getframe(1).f_locals.get("self"), "config", None)
            file = self.find(path)
            code = file and self.compile(file, path, lambda *parsed: module.rewrite_asserts(*parsed, path, config))
            return code or read_cached(source, *args, **named)

        module._read_pyc = read_probed

    def notice_extension(self, path: str) -> None:
        """Cython and mypyc compile a module to a library of the same name."""
        folder, name = ["", *path.split("/")][-2:]
        for file in self.files:
            if file.name == f"{name.partition('.')[0]}.py" and folder in (file.folder, "site-packages"):
                self.hits.doubt(file.start)

    def notice_code(self, code: CodeType) -> None:
        """Starts to trace a watched file that is about to run without probes."""
        path = code.co_filename
        file = None if id(code) in self.probed or path in self.traced else self.find(path)
        if file is None:
            return
        if sys.gettrace() not in (None, self.tracer):
            self.hits.doubt(file.start)
            return
        probes = self.load("provost_probes")
        self.traced[path] = file, probes.Plan(probes.parse(read(path), path), file.lines).triggers()
        self.hits.table()
        __import__("atexit").register(self.check_tracer)
        __import__("threading").settrace(self.tracer)
        sys.settrace(self.tracer)

    def trace_call(self, frame: FrameType, _event: str, _value: object) -> Any:
        return self.trace_line if frame.f_code.co_filename in self.traced else None

    def trace_line(self, frame: FrameType, event: str, _value: object) -> Any:
        if event == "line":
            file, triggers = self.traced[frame.f_code.co_filename]
            for probe in triggers.get((frame.f_code.co_name, frame.f_lineno), ()):
                self.hits.mapped[file.start + probe.slot] = 1
        return self.trace_line

    def check_tracer(self) -> None:
        """A debugger or coverage.py may have put its own tracer in the place of ours."""
        if sys.gettrace() is not self.tracer:
            for file, _ in self.traced.values():
                self.hits.doubt(file.start)

    def attach_subprocess(self, module: Any) -> None:
        """Reaches a Python that a test starts with an environment of its own making."""
        execute = module.Popen._execute_child

        def execute_watched(process: Any, *args: Any, **named: Any) -> Any:
            if self.shared and len(args) > 6:
                env = self.load("provost_children").environment(self, args[0], args[6])
                args = (*args[:6], env, *args[7:])
            return execute(process, *args, **named)

        module.Popen._execute_child = execute_watched


# Set by `sitecustomize`, which loads this file only if some lines are watched.
recorder: Recorder
