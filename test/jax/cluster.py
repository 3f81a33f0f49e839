"""Runs a script as the processes of one job, which talk over loopback only.

As a command, `cluster.py SCRIPT ARGUMENT...` is one such process.
"""

import functools
import os
import runpy
import socket
import subprocess
import sys
import tempfile


def run(count, script, *arguments, seconds=600, **variables):
    """Returns the exit status and the output of each process. `{address}` and `{index}` in an argument are filled in."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    environment = os.environ | {"JAX_COORDINATOR_BIND_ADDRESS": address} | {k: str(v) for k, v in variables.items()}
    outputs = [tempfile.TemporaryFile("w+") for _ in range(count)]  # noqa: SIM115 - closed below
    processes = []
    try:
        for index, output in enumerate(outputs):
            filled = [str(argument).format(address=address, index=index) for argument in arguments]
            command = [sys.executable, __file__, script, *filled]
            processes.append(subprocess.Popen(command, env=environment, stdout=output, stderr=output))
        return [(process.wait(seconds), output.seek(0) or output.read()) for process, output in zip(processes, outputs)]
    finally:
        for process in processes:
            process.kill()
        for output in outputs:
            output.close()


if __name__ == "__main__":
    import jax
    from jax._src.lib import _jax

    # Gloo would listen on whatever address the machine's name has, and JAX would look for a cluster's scheduler.
    _jax.make_gloo_tcp_collectives = functools.partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
    jax.distributed.initialize = functools.partial(jax.distributed.initialize, cluster_detection_method="deactivate")
    sys.argv = sys.argv[1:]
    sys.path.insert(0, os.path.dirname(sys.argv[0]))
    runpy.run_path(sys.argv[0], run_name="__main__")
