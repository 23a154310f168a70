"""The `guarita` command. Its imports wait for `main`, so that a Ctrl-C during them ends it quietly too."""

import io
import os
import sys

INTERRUPTED, PIPE_CLOSED = 130, 141  # As a shell reports SIGINT and SIGPIPE.


def main() -> None:
    try:
        try:
            _run()
        finally:
            sys.stdout.flush()  # Short output meets a closed pipe only here.
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits.
        sys.exit(PIPE_CLOSED)


def _run() -> None:
    from guarita.cli.commands import app
    from guarita.cli.output import printable
    from guarita.wire.errors import GatewayError, SetupError

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    words = sys.argv[1:]
    try:
        app([*words[1:], "--help"] if words[:1] == ["help"] else words)
    except (SetupError, GatewayError) as error:
        sys.exit(f"guarita: {printable(str(error))}")
