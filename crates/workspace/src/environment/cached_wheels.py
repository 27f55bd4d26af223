"""Names the wheels in pip's cache, which pip itself can find only by asking an index.

Runs in a sandbox with no network. Arguments: the cache, and the folder to fill with links.
"""

import sys
import zipfile
from pathlib import Path

MAX_WHEELS = 1000
HEAD_BYTES = 64


def is_archive(file: Path) -> bool:
    """Before pip 23.3, a short header comes before the response's body."""
    with file.open("rb") as opened:
        return b"PK\x03\x04" in opened.read(HEAD_BYTES)


def wheel_name(file: Path) -> str:
    with zipfile.ZipFile(file) as archive:
        (facts,) = (
            name for name in archive.namelist() if name.endswith(".dist-info/WHEEL") and name.count("/") == 1
        )
        lines = archive.read(facts).decode().splitlines()
    tags = [line[4:].strip().split("-") for line in lines if line.startswith("Tag:")]
    parts = (".".join(sorted({tag[index] for tag in tags})) for index in range(3))
    return "-".join([facts[: -len(".dist-info/WHEEL")], *parts]) + ".whl"


def main() -> None:
    cache, links = Path(sys.argv[1]), Path(sys.argv[2])
    links.mkdir(parents=True, exist_ok=True)
    files = [file for file in cache.glob("*/**/*") if file.is_file() and is_archive(file)]
    files.sort(key=lambda file: file.stat().st_mtime, reverse=True)
    for file in files[:MAX_WHEELS]:
        try:
            (links / wheel_name(file)).symlink_to(file)
        except (OSError, ValueError, IndexError, zipfile.BadZipFile):
            continue


main()
