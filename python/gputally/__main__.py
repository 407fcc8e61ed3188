"""The `gputally` command of a pip install, which hands over to the one inside the package."""

import os
import signal
import sys
from typing import NoReturn

from gputally._library import own_file


def _fail(cause: str) -> NoReturn:
    print(f"gputally: {cause}; install gputally again", file=sys.stderr)
    sys.exit(2)


def _original_environment() -> dict[bytes, bytes]:
    """Python sets LC_CTYPE where the locale is C, and the recorded program must not see that."""
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    except OSError:
        return dict(os.environb)
    return {name: value for name, equals, value in entries if name and equals}


def main() -> None:
    command = own_file("bin/gputally")
    if not command:
        _fail("the package holds no command")
    # Python ignores these, which the recorded program would inherit.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(command, ["gputally", *sys.argv[1:]], _original_environment())
    except OSError as error:
        _fail(f"cannot run {command}: {error.strerror}")


if __name__ == "__main__":
    main()
