"""The `meshrun` command."""

import os
import signal
import sys

from meshrun._files import command_path


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that.
    os.execv(command_path(), ["meshrun", *sys.argv[1:]])


if __name__ == "__main__":
    main()
