"""Checks the direction of every #include.

usage: check_folder_order.py [ROOT]

A folder of src/ includes only from itself and from folders before it in LAYERS. The front ends see
only the public headers. Nowhere do subfolders or headers include each other in a circle.
"""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

LAYERS = [
    "include/meshrun",
    "src/base",
    "src/tensor_files",
    "src/sharding",
    "src/kernels",
    "src/runtime",
    "src/profile",
    "src/backends/cpu",
    "src/ir",
    "src/formats",
    "src/eval",
    "src/compiler",
    "src/network",
    "src/coordination",
    "src/backends/pjrt",
    "src/backends/remote",
    "src/cluster",
    "src/checkpoint",
    "src/api",
    "src/plugin",
]
FRONT_ENDS = ["cli", "python", "examples"]
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)

Graph = dict[Path, set[Path]]


def read_includes(root: Path) -> Graph:
    """Maps each C file to the files of the project that it includes."""
    graph: Graph = {}
    for folder in ["include", "src", *FRONT_ENDS]:
        for path in sorted((root / folder).rglob("*")):
            if path.suffix not in (".c", ".h", ".inc"):
                continue
            targets = graph[path.relative_to(root)] = set()
            for name in INCLUDE.findall(path.read_text()):
                places = (base / name for base in (path.parent, root / "src", root / "include"))
                if found := next((place for place in places if place.is_file()), None):
                    targets.add(Path(os.path.relpath(found, root)))
    return graph


def find_folder(path: Path) -> str | None:
    return next((name for name in LAYERS + FRONT_ENDS if path.is_relative_to(name)), None)


def may_include(folder: str, other: str | None) -> bool:
    if folder in FRONT_ENDS:
        return other in (folder, LAYERS[0])
    return other in LAYERS[: LAYERS.index(folder) + 1]


def find_order_faults(graph: Graph) -> Iterator[str]:
    for source, targets in graph.items():
        folder = find_folder(source)
        if folder is None:
            yield f"{source}: its folder is not in the list of layers"
            continue
        for target in sorted(targets):
            if not may_include(folder, find_folder(target)):
                yield f"{source}: {folder} may not include {target}"


def link_subfolders(graph: Graph) -> Graph:
    """Links the sibling folders at which the paths of a file and of what it includes part."""
    links: Graph = defaultdict(set)
    for source, targets in graph.items():
        for target in targets:
            if find_folder(source) != find_folder(target):
                continue
            for ours, theirs in zip(source.parents[::-1], target.parents[::-1], strict=False):
                if ours != theirs:
                    links[ours].add(theirs)
                    break
    return links


def find_circle(graph: Graph) -> Iterator[str]:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        yield "a circle of includes: " + " -> ".join(str(path) for path in error.args[1][::-1])


def main() -> int:
    graph = read_includes(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1])
    faults = [*find_order_faults(graph), *find_circle(link_subfolders(graph)), *find_circle(graph)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
