"""Where the package keeps the command, the libraries and the headers."""

from pathlib import Path

# Not resolved: in a build folder, the package's files are links to their sources.
PACKAGE = Path(__file__).parent


def command_path() -> Path:
    return PACKAGE / "bin" / "meshrun"


def library_directory() -> Path:
    """Holds libmeshrun and libmeshrun_rt, for C programs."""
    return PACKAGE / "lib"


def include_directory() -> Path:
    return PACKAGE / "include"
