"""A run's weights as an Orbax checkpoint, which one process of many may write or read alone."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import jax
import tensorstore
from flax.serialization import msgpack_restore, msgpack_serialize
from flax.traverse_util import unflatten_dict


def _save(params: list[Any], folder: Path) -> None:
    import orbax.checkpoint.experimental.v1 as ocp

    layout = ocp.Context()
    layout.array.saving.use_ocdbt = layout.array.saving.use_zarr3 = True
    with layout:
        ocp.save(folder, params)


def write_weights(params: list[Any], folder: Path) -> None:
    """Write each member's weights, with no trace of the device or the path that they came from."""
    params = jax.device_get(params)
    # Orbax takes a path for a pattern, and so loses files under a name such as "Thesis [2026]".
    with tempfile.TemporaryDirectory() as scratch:
        written = Path(scratch, "weights").absolute()
        try:
            if jax.process_count() == 1:
                _save(params, written)
            else:  # Orbax would wait for the other processes to save too. A child knows of none.
                command = [sys.executable, "-m", __name__, str(written)]
                on_cpu = os.environ | {"JAX_PLATFORMS": "cpu"}
                subprocess.run(command, input=msgpack_serialize(params), env=on_cpu, check=True)
        except (ValueError, subprocess.CalledProcessError) as error:  # how a full disk is reported
            raise OSError(str(error).partition("\n")[0][:200]) from error
        (written / "commit_success.txt").write_text("")  # it names the path
        shutil.copytree(written, folder, copy_function=shutil.copyfile)


def read_weights(folder: Path) -> list[Any]:
    """Each member's weights, as NumPy arrays.

    TensorStore, in which Orbax keeps them, reads them one by one. On damaged files, Orbax's own
    reader prints a traceback for each read that was still under way.
    """
    state = folder.resolve() / "state"
    # Under a path that Orbax took for a pattern, the writer's own index is the only one.
    indexed = state if (state / "manifest.ocdbt").exists() else state / "ocdbt.process_0"
    base = {"driver": "file", "path": f"{indexed.as_posix()}/"}
    store = tensorstore.KvStore.open({"driver": "ocdbt", "base": base}).result()
    leaves: dict[tuple[str, ...], Any] = {}
    for leaf in json.loads((state / "_METADATA").read_bytes())["tree_metadata"].values():
        keys = tuple(part["key"] for part in leaf["key_metadata"])
        if leaf["value_metadata"]["skip_deserialize"]:  # a module with no weights
            leaves[keys] = {}
            continue
        array = tensorstore.open({"driver": "zarr3"}, kvstore=store / f"{'.'.join(keys)}/")
        leaves[keys] = array.result().read().result()
    members = unflatten_dict(leaves)
    return [members[str(member)] for member in range(len(members))]


if __name__ == "__main__":
    _save(msgpack_restore(sys.stdin.buffer.read()), Path(sys.argv[1]))
