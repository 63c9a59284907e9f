"""Uses meshrun as its users get it, outside the checkout. `make check-packages` runs this."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXPORT = ROOT / "examples/first_program/fit_line.jaxexport"
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


def run(*command, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def cmake_build(source, folder, *options, target="all"):
    run("cmake", "-S", source, "-B", folder, "-G", "Ninja", *options)
    run("cmake", "--build", folder, "--target", target)


@pytest.fixture(scope="session")
def prefix(build, tmp_path_factory):
    """An installation that has been moved."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="session")
def libraries(prefix):
    return next(prefix.glob("lib*/**/libmeshrun.so")).parent


@pytest.fixture(scope="session")
def fitted(build):
    """What the first example prints."""
    return run(build / "examples/first_program", EXPORT)


def test_the_command_runs_on_the_installed_library(prefix, build):
    arguments = ["run", EXPORT, "[0,1,2,3]", "[1,3,5,7]"]
    assert run(prefix / "bin/meshrun", *arguments) == run(build / "meshrun", *arguments)
    assert re.search(rf"libmeshrun\.so\.\d+ => {prefix}/", run("ldd", prefix / "bin/meshrun"))


def test_each_header_stands_alone_as_c99_and_cxx(prefix):
    headers = sorted(prefix.glob("include/meshrun/*.h"))
    assert len(headers) == len(list(ROOT.glob("include/meshrun/*.h")))
    for compiler, language, standard in (("gcc", "c", "c99"), ("g++", "c++", "c++11")):
        for header in headers:
            flags = [f"-std={standard}", *STRICT, f"-I{prefix}/include", "-fsyntax-only"]
            source = "typedef int is_not_empty;\n"
            command = [compiler, *flags, "-include", header, "-x", language, "-"]
            subprocess.run(command, input=source, text=True, check=True)


@pytest.mark.parametrize(
    ("compiler", "package", "is_static"),
    [("gcc", "meshrun", False), ("g++", "meshrun_rt", False), ("gcc", "meshrun_rt", True)],
)
def test_pkg_config_gives_the_flags(libraries, tmp_path, compiler, package, is_static):
    source = tmp_path / "main.c"
    source.write_text(
        "#include <meshrun/meshrun.h>\n#include <stdio.h>\n"
        "int main(void) { mr_tensor_file_destroy(NULL); mr_client_destroy(NULL);"
        " return puts(mr_version()) < 0; }\n"
    )

    def ask(*question):
        return run("pkg-config", *question, package, PKG_CONFIG_PATH=libraries / "pkgconfig")

    flags = ask("--cflags", "--libs", *["--static"] * is_static).split()
    run(compiler, *["-static"] * is_static, source, "-o", tmp_path / "main", *flags)
    assert run(tmp_path / "main", LD_LIBRARY_PATH=libraries) == ask("--modversion")


def test_the_examples_build_against_the_cmake_package(prefix, tmp_path, build, fitted):
    source = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    cmake_build(source, tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert run(tmp_path / "build/first_program", EXPORT) == fitted
    assert run(tmp_path / "build/embedded") == run(build / "examples/embedded")


def test_the_man_page_has_every_command_and_flag(prefix):
    page = prefix / "share/man/man1/meshrun.1"
    command = ["groff", "-man", "-Tascii", "-ww", "-P-cbou", page]
    rendered = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not rendered.stderr
    meshrun = prefix / "bin/meshrun"
    names = set(re.findall(r"^  (\w+)  ", run(meshrun, "--help"), re.MULTILINE))
    assert {"run", "compile"} < names
    for name in names:
        assert f"meshrun {name}\n" in rendered.stdout
        for flag in re.findall(r"^  (-\S+)", run(meshrun, name, "--help"), re.MULTILINE):
            assert flag in rendered.stdout


def test_the_abi_only_grows(prefix):
    print(run(sys.executable, ROOT / "scripts/abi.py", prefix))


@pytest.mark.parametrize(
    ("old", "new", "is_allowed"),
    [
        ("} mr_load_options;", "size_t later;} mr_load_options;", True),
        ("} mr_array_type;", "size_t later;} mr_array_type;", False),
        ("  int thread_count;", "  int64_t thread_count;", False),
        ("  MR_LOG_ERROR,", "  MR_LOG_FATAL, MR_LOG_ERROR,", False),
        ("mr_version(void)", "mr_version(int)", False),
    ],
)
def test_the_abi_check_tells_growth_from_change(prefix, tmp_path, old, new, is_allowed):
    changed = shutil.copytree(prefix, tmp_path / "changed", symlinks=True)
    headers = [header for header in changed.glob("include/*/*.h") if old in header.read_text()]
    headers[0].write_text(headers[0].read_text().replace(old, new))
    command = [sys.executable, ROOT / "scripts/abi.py", changed]
    report = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    assert ("no longer holds" not in report.stdout) == (report.returncode == 0) == is_allowed


def test_the_debian_package_holds_a_working_command(build, tmp_path):
    run("cpack", "--config", build / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("meshrun_*.deb")
    needs = run("dpkg-deb", "--field", package, "Depends")
    assert all(name in needs for name in ("libc6", "libjansson", "libllvm", "libopenblas"))
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    assert "f32" in run(tmp_path / "root/usr/bin/meshrun", "run", EXPORT, "ones", "ones")
    assert (tmp_path / "root/usr/share/man/man1/meshrun.1").exists()


def test_fetch_content_builds_the_last_commit(tmp_path, fitted):
    revision = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    options = [f"-DREPOSITORY={ROOT.as_uri()}", f"-DREVISION={revision}"]
    cmake_build(ROOT / "tests/packages/consumer", tmp_path, *options, target="consumer")
    assert run(tmp_path / "consumer", EXPORT) == fitted
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (tmp_path / "CMakeCache.txt").read_text()
