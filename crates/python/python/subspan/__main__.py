"""The `subspan` command."""

import signal
import sys

from . import _command, _native


def main() -> int:
    """Runs the command that `sys.argv` gives, and returns its exit status."""
    # Python's own handler would only note a Ctrl-C, and act on it once the command had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["subspan", *sys.argv[1:]], _command)


if __name__ == "__main__":
    sys.exit(main())
