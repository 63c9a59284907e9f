"""A program with its inputs and JAX's results, and the folder that keeps them between runs."""

import dataclasses
import hashlib
import json
import os
import pickle


@dataclasses.dataclass
class Case:
    name: str
    group: str
    options: dict
    program: bytes = b""
    inputs: list = dataclasses.field(default_factory=list)
    expected: list = dataclasses.field(default_factory=list)
    refusal: str = ""  # Why JAX itself cannot export or run it.


def case_path(folder, name):
    # Some names are too long for a file.
    return folder / f"{hashlib.sha256(name.encode()).hexdigest()[:20]}.pickle"


def write_whole(path, content):
    partial = path.with_suffix(f".{os.getpid()}")
    partial.write_bytes(content)
    partial.replace(path)


def save_case(folder, case):
    write_whole(case_path(folder, case.name), pickle.dumps(case))


def load_case(folder, name):
    return pickle.loads(case_path(folder, name).read_bytes())


def save_index(folder, names):
    write_whole(folder / "index.json", json.dumps(names).encode())


def load_index(folder):
    path = folder / "index.json"
    return json.loads(path.read_text()) if path.exists() else []
