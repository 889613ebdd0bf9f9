"""How networks lie on devices: one alone, one spread by rows, or many side by side.

A program's arguments are static, the networks' *own* (weights, knobs), or *shared* (batches).
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils

_AXIS = "devices"


def _mesh(devices: Sequence[Any]) -> jax.sharding.Mesh:
    return jax.sharding.Mesh(np.array(devices), _AXIS, axis_types=(jax.sharding.AxisType.Auto,))


class Layout:
    """One network on the default device."""

    size = 1  # networks
    rows: jax.NamedSharding | None = None  # of a batch

    def share(self, shared: Any) -> Any:
        """Host arrays, where every network can read them."""
        return jax.device_put(shared)

    def join(self, each: Sequence[Any]) -> Any:
        """The networks' own values, from one for each."""
        return each[0]

    def pick(self, own: Any, index: int) -> Any:
        """One network's part of ``own``."""
        return own

    def fetch(self, own: jax.Array) -> np.ndarray:
        """An array of each network's on the host, ``[size, ...]``."""
        return np.asarray(own)[None]

    def where(self, chosen: np.ndarray, new: Any, old: Any) -> Any:
        """``new`` for the chosen networks, and ``old`` for the rest."""
        return new if chosen[0] else old

    def program(self, function: Any, *static: Any) -> Callable[[tuple, tuple], Any]:
        """``function(*static, *own, *shared)`` for every network, taking ``own`` and ``shared``."""
        return lambda own, shared: function(*static, *own, *shared)

    def for_inference(self, params: Any) -> tuple["Layout", Any]:
        """The layout in which these weights predict, and the weights in it."""
        return self, params

    def agreed(self, values: np.ndarray) -> np.ndarray:
        """Values on which every process must act alike."""
        return values


class ByRows(Layout):
    """One network, with each batch's rows spread over devices, which may be on several hosts."""

    def __init__(self, devices: Sequence[Any]) -> None:
        self.rows = jax.NamedSharding(_mesh(devices), jax.P(_AXIS))
        self._everywhere = self.rows.update(spec=jax.P())

    def share(self, shared: Any) -> Any:
        """Each process has prepared the same arrays, and fills its own devices."""
        return jax.make_array_from_process_local_data(self._everywhere, shared)

    def for_inference(self, params: Any) -> tuple[Layout, Any]:
        """Each process predicts with its own copy, on one device."""
        return Layout(), jax.device_put(jax.device_get(params))

    def agreed(self, values: np.ndarray) -> np.ndarray:
        """The first process's. A GPU's rounding varies, and none may stop before the others."""
        if jax.process_count() == 1:
            return values
        # As bytes, which keeps float64 whole.
        return (
            multihost_utils.broadcast_one_to_all(values.view(np.uint8))
            .astype(np.uint8)
            .view(values.dtype)
        )


@lru_cache(64)
def _vmapped(mesh: jax.sharding.Mesh, function: Any, static: tuple) -> Any:
    def on_device(own: tuple, shared: tuple) -> Any:
        return jax.vmap(lambda one: function(*static, *one, *shared))(own)

    own, shared = jax.P(_AXIS), jax.P()
    spread = partial(jax.shard_map, mesh=mesh, in_specs=(own, shared), out_specs=own)
    return jax.jit(spread(on_device, check_vma=False))


def _where(chosen: jax.Array, new: Any, old: Any) -> Any:
    return jax.tree.map(partial(jnp.where, chosen), new, old)


class SideBySide(Layout):
    """``each`` networks on every device, under `jax.vmap`. Devices never talk to each other."""

    def __init__(self, devices: Sequence[Any], each: int) -> None:
        self._mesh, self.size = _mesh(devices), each * len(devices)

    def share(self, shared: Any) -> Any:
        """A copy on each device."""
        return jax.device_put(shared, jax.NamedSharding(self._mesh, jax.P()))

    def join(self, each: Sequence[Any]) -> Any:
        """Stacked. Places to spare repeat the last one."""
        filled = [*each, *[each[-1]] * (self.size - len(each))]
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *filled)
        return jax.device_put(stacked, jax.NamedSharding(self._mesh, jax.P(_AXIS)))

    def pick(self, own: Any, index: int) -> Any:
        """As host arrays. JAX keeps the host's copy, so only the first pick moves any data."""
        return jax.tree.map(lambda leaf: np.asarray(leaf)[index, ...], own)

    def fetch(self, own: jax.Array) -> np.ndarray:
        """It has that shape already."""
        return np.asarray(own)

    def where(self, chosen: np.ndarray, new: Any, old: Any) -> Any:
        """On the devices."""
        return self.program(_where)((self.join(list(chosen)), new, old), ())

    def program(self, function: Any, *static: Any) -> Callable[[tuple, tuple], Any]:
        """One jitted program for all the networks."""
        return _vmapped(self._mesh, function, static)
