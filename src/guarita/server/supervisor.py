"""Several workers on one socket, and what ties their lives to the supervisor's."""

import multiprocessing
import shutil
import signal
import threading
from pathlib import Path

from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from guarita.wire.errors import SetupError


class Supervisor(Multiprocess):
    def run(self) -> None:
        super().run()
        if any(process.exitcode == STARTUP_FAILURE for process in self.processes):
            raise SetupError("A worker could not start. The cause is in the log above.")

    def keep_subprocess_alive(self) -> None:
        for process in self.processes:
            process.child_conn.close()  # Or a ping to a worker that has just died waits out its whole timeout.
        super().keep_subprocess_alive()

    def terminate_all(self) -> None:
        # Held open, it would take connections all through the drain that no worker will ever serve.
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


def follow_supervisor(metrics_folder: Path) -> None:
    """In a worker: drains and stops if the supervisor is killed, so that the port is free for the next one."""

    def follow() -> None:
        if supervisor := multiprocessing.parent_process():
            supervisor.join()
            shutil.rmtree(metrics_folder, ignore_errors=True)
            signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=follow, name="guarita-follow", daemon=True).start()
