"""Compares the public ABI with the baseline, which it may add to and must not otherwise change.

usage: abi.py PREFIX            fails if a fact of the baseline is not true of that installation
       abi.py PREFIX --refresh  writes the baseline again

A fact is one line. Fields are given by position and type, so the baseline suits every CPU.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

BASELINE = Path(__file__).resolve().parents[1] / "packaging/abi.txt"
CLANG = ["clang-14", "-x", "c"]
GROWING_CONSTANT = re.compile(r"MR_API|.*_(VERSION|COUNT)")

Node = dict[str, Any]


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def children(node: Node, kind: str) -> list[Node]:
    return [child for child in node.get("inner", []) if child["kind"] == kind]


def type_of(node: Node) -> str:
    return re.sub(r" at /[^)]*", "", node["type"]["qualType"])


def describe_struct(name: str, node: Node) -> Iterator[str]:
    fields = children(node, "FieldDecl")
    for index, field in enumerate(fields):
        yield f"field {name} {index} {field.get('name', '')}: {type_of(field)}"
    for index, inner in enumerate(children(node, "RecordDecl")):
        yield from describe_struct(f"{name}.{index}", inner)
    # Only a struct that states its size may grow.
    if fields and fields[0].get("name") != "size":
        yield f"field count {name}: {len(fields)}"


def describe_enum(node: Node) -> Iterator[str]:
    value = -1
    for constant in children(node, "EnumConstantDecl"):
        stated = children(constant, "ConstantExpr")
        value = int(stated[0]["value"]) if stated else value + 1
        if constant["name"].startswith("MR_") and not GROWING_CONSTANT.fullmatch(constant["name"]):
            yield f"constant {constant['name']}: {value}"


def describe_declarations(arguments: list[str]) -> Iterator[str]:
    unit = json.loads(output(*CLANG, "-fsyntax-only", "-Xclang", "-ast-dump=json", *arguments))
    for node in unit["inner"]:
        name = node.get("name", "")
        if node["kind"] == "EnumDecl":
            yield from describe_enum(node)
        elif not name.startswith("mr_"):
            continue
        elif node["kind"] == "RecordDecl":
            yield from describe_struct(name, node)
        else:
            yield f"{node['kind'].removesuffix('Decl').lower()} {name}: {type_of(node)}"


def describe_macros(arguments: list[str]) -> Iterator[str]:
    for name, value in re.findall(
        r"#define (MR_\w+) ?(.*)", output(*CLANG, "-E", "-dM", *arguments)
    ):
        if not GROWING_CONSTANT.fullmatch(name):
            yield f"macro {name}: {value}"


def describe_library(path: Path) -> Iterator[str]:
    (soname,) = re.findall(r"SONAME +(\S+)", output("objdump", "-p", path))
    for line in output("nm", "--dynamic", "--defined-only", path).splitlines():
        yield f"symbol {soname}: {line.split()[-1]}"


def describe(prefix: Path) -> set[str]:
    headers = [f"--include={path}" for path in sorted(prefix.glob("include/meshrun/*.h"))]
    arguments = [f"-I{prefix}/include", *headers, os.devnull]
    facts = {*describe_declarations(arguments), *describe_macros(arguments)}
    for name in ("libmeshrun.so", "libmeshrun_rt.so"):
        facts.update(describe_library(next(prefix.glob(f"lib*/**/{name}"))))
    return facts


def main() -> int:
    facts = describe(Path(sys.argv[1]))
    baseline = set(BASELINE.read_text().splitlines())
    for fact in sorted(baseline - facts):
        print(f"no longer holds: {fact}")
    if "--refresh" in sys.argv:
        BASELINE.write_text("".join(f"{fact}\n" for fact in sorted(facts)))
        return 0
    if facts - baseline:
        print(f"{len(facts - baseline)} facts are new; `make abi-baseline` records them")
    return 1 if baseline - facts else 0


if __name__ == "__main__":
    sys.exit(main())
