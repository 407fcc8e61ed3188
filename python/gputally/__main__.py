"""The `gputally` command of a pip install, which hands over to the one inside the package."""

import os
import signal
import sys

from gputally._library import PACKAGE


def main() -> None:
    copies = (PACKAGE / "bin" / "gputally", PACKAGE.parent.parent / "build" / "bin" / "gputally")
    command = next((path for path in copies if path.exists()), copies[0])
    # Python ignores these, which the recorded program would inherit.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(command, ["gputally", *sys.argv[1:]])
    except OSError as error:
        print(f"gputally: cannot run {command}: {error.strerror}; reinstall it", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
