"""The `rjcheck` command."""

import signal
import sys

from . import _native


def main() -> None:
    # Python's handler would only run once the command is over. An ignored Ctrl-C stays ignored.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.command(["rjcheck", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
