"""Render stored results again, merge shards, or set targets and releases side by side."""

import argparse
from pathlib import Path

from zerodim.reference.errors import BadInput
from zerodim.reports import output, storage, terminal
from zerodim.reports.merge import merge


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", metavar="DIR", type=Path, nargs="+", help="a report folder or its results.json"
    )
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        help="where to write (default: the folder itself if one is given, else zerodim-report)",
    )


def execute(arguments: argparse.Namespace) -> int:
    sources: list[Path] = arguments.sources
    results = merge([storage.load(source) for source in sources], list(map(str, sources)))
    alone = len(sources) == 1
    directory: Path = arguments.out or (
        sources[0] if alone and sources[0].is_dir() else Path("zerodim-report")
    )
    replaced = {directory.resolve(), (directory / storage.FILE_NAME).resolve()}
    if not alone and any(source.resolve() in replaced for source in sources):
        raise BadInput(
            f"the merge would replace its own input in {directory}; choose another --out"
        )
    with output.claim(directory):
        output.write(results, directory)
    print(terminal.summary(results, directory))
    return results.exit_status
