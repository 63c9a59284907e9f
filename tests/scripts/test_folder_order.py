"""The check of the folder order, on small trees."""

import subprocess
import sys

import pytest


def check(root, includes):
    for name in {*includes, *includes.values()}:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    for name, target in includes.items():
        (root / name).write_text(f'#include "{target.split("/", 1)[1]}"\n')
    command = [sys.executable, "scripts/check_folder_order.py", root]
    return subprocess.run(command, capture_output=True, text=True)


def test_includes_in_order_pass(tmp_path):
    includes = {
        "cli/main.c": "include/meshrun/a.h",
        "src/ir/a.c": "src/base/a.h",
        "src/ir/x/a.c": "src/ir/y/a.h",
        "src/ir/y/a.c": "src/ir/a.h",
    }
    assert check(tmp_path, includes).returncode == 0


@pytest.mark.parametrize(
    ("includes", "message"),
    [
        ({"src/base/a.c": "src/ir/a.h"}, "src/base may not include src/ir/a.h"),
        ({"cli/a.c": "src/base/a.h"}, "cli may not include src/base/a.h"),
        ({"src/other/a.c": "src/base/a.h"}, "not in the list"),
        ({"src/ir/x/a.c": "src/ir/y/a.h", "src/ir/y/a.c": "src/ir/x/a.h"}, "src/ir/x -> src/ir/y"),
        ({"src/ir/a.h": "src/ir/b.h", "src/ir/b.h": "src/ir/a.h"}, "src/ir/a.h -> src/ir/b.h"),
    ],
)
def test_faults_are_named(tmp_path, includes, message):
    process = check(tmp_path, includes)
    assert process.returncode == 1
    assert message in process.stderr
