"""The kiln command, which is a program of its own inside the package."""

import os
import signal
import sys
from pathlib import Path

from kiln import _kiln


def main() -> None:
    # Python ignores these, and a program that it starts would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(_kiln.__file__).parent / "bin" / "kiln", ["kiln", *sys.argv[1:]])


if __name__ == "__main__":
    main()
