"""Copies LLVM, OpenBLAS, nng and all that they and meshrun link into an installed package.

usage: bundle_libraries.py PACKAGE LLVM OPENBLAS NNG

Each copy gets a name of its own, so that it never stands in for another version in the process.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

# Every Linux that runs Python has these, and a process must have only one of each.
SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z))\.so")


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def bundled_name(name: str) -> str:
    return name.replace(".so", "-meshrun.so", 1)


def copy_licence(library: Path, folder: Path) -> None:
    """Takes the notice of the Debian package that the library comes from."""
    if shutil.which("dpkg-query"):
        query = ["dpkg-query", "--search", f"*/{library.resolve().name}"]
        owner = subprocess.run(query, capture_output=True, text=True, check=False).stdout
        package = owner.partition(":")[0]
        notice = Path("/usr/share/doc", package, "copyright")
        if package and notice.exists():
            folder.mkdir(exist_ok=True)
            shutil.copyfile(notice, folder / f"{package}.txt")
            return
    print(f"Found no licence for {library}. Add it before you pass the wheel on.", file=sys.stderr)


def bundle(source: Path, name: str, package: Path) -> None:
    copy = package / "lib" / name
    if not copy.exists():
        shutil.copyfile(source, copy)
        copy_licence(source, package / "licenses")
        run("patchelf", "--set-soname", name, copy)
        relink(copy, source, "$ORIGIN", package)


def relink(binary: Path, original: Path, search_path: str, package: Path) -> None:
    """Makes a binary use bundled copies of what its original links."""
    found = dict(re.findall(r"(\S+) => (/.*) \(0x", run("ldd", original)))
    for name in run("patchelf", "--print-needed", binary).split():
        if not SYSTEM.match(name) and not name.startswith("libmeshrun"):
            bundle(Path(found[name]), bundled_name(name), package)
            run("patchelf", "--replace-needed", name, bundled_name(name), binary)
    run("patchelf", "--set-rpath", search_path, binary)


def main() -> None:
    package, llvm, openblas, nng = map(Path, sys.argv[1:])
    command = package / "bin/meshrun"
    relink(command, command, "$ORIGIN/../lib", package)
    for library in sorted(package.glob("lib/*.so")):
        if library.name != "libmeshrun_mpi.so":  # It needs the MPI of the machine's launcher.
            relink(library, library, "$ORIGIN", package)
    bundle(llvm, "libLLVM-meshrun.so", package)
    bundle(openblas, "libopenblas-meshrun.so", package)
    bundle(nng, "libnng-meshrun.so", package)


if __name__ == "__main__":
    main()
