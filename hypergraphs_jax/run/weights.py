"""A run's weights as an Orbax checkpoint, which one process of many may write or read alone."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint.experimental.v1 as ocp
from flax.serialization import msgpack_restore, msgpack_serialize


def write_weights(params: list[Any], folder: Path) -> None:
    """As NumPy arrays, the weights carry no trace of the device that trained them."""
    params = jax.device_get(params)
    try:
        if jax.process_count() == 1:
            ocp.save(folder, params)
            return
        # Orbax would wait for all the other processes to save too. A child knows of none.
        command, on_cpu = [sys.executable, "-m", __name__, str(folder)], {"JAX_PLATFORMS": "cpu"}
        subprocess.run(
            command, input=msgpack_serialize(params), env=os.environ | on_cpu, check=True
        )
    except (ValueError, subprocess.CalledProcessError) as error:  # how a full disk is reported
        raise OSError(str(error).partition("\n")[0][:200]) from error


def read_weights(folder: Path) -> list[Any]:
    """What `write_weights` wrote."""
    alone = ocp.Context()
    alone.multiprocessing.primary_host = jax.process_index()
    alone.multiprocessing.active_processes = {jax.process_index()}
    with alone:
        return ocp.load(folder.resolve())


if __name__ == "__main__":
    write_weights(msgpack_restore(sys.stdin.buffer.read()), Path(sys.argv[1]))
