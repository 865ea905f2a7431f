"""A process with wasmtime loaded and nothing else, which forks a worker for each socket that it is sent.

A fork costs a few milliseconds, where a new interpreter costs hundreds. Forking the node would be as quick, but
would put its keys and open files beside a stranger's code. Standard input is the socket to the engine.
"""

import contextlib
import gc
import os
import resource
import signal
import socket

from node.compute.worker import Worker


def main() -> None:
    control = socket.socket(fileno=0)
    worker = Worker()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGCHLD, lambda *_: _reap(os.WNOHANG))
    gc.freeze()  # or a worker's first collection would copy every page
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        # If there can be no more processes just now, the engine learns of it by the closed socket.
        with socket.socket(fileno=descriptors[0]) as engine_side, contextlib.suppress(OSError):
            if os.fork() == 0:
                try:
                    control.close()
                    worker.serve(engine_side)
                finally:
                    os._exit(0)
    _reap(0)


def _reap(options: int) -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


if __name__ == "__main__":
    main()
