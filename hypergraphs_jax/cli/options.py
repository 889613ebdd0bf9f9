"""Options that several commands read."""

from argparse import Namespace
from collections.abc import Sequence

import jax

from hypergraphs_jax.errors import InputError
from hypergraphs_jax.models import resolve_settings


def assignments(option: str, texts: Sequence[str]) -> dict[str, str]:
    """Each ``KEY=VALUE``, by key."""
    found: dict[str, str] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{option} {text} gives no value. Write {option} KEY=VALUE.")
        if key in found and option == "--grid":
            raise InputError(f"--grid names {key} twice. Write --grid {key}={found[key]},{value}")
        found[key] = value
    return found


def changed_settings(options: Namespace) -> dict[str, str]:
    """What ``--set`` changes, checked before any data is read."""
    changes = assignments("--set", options.set)
    resolve_settings(options.model, options.preset, changes)
    return changes


def join_hosts(options: Namespace) -> None:
    """Connect to the other processes, if ``--coordinator`` names a place to meet them."""
    given = [each is not None for each in (options.coordinator, options.processes, options.process)]
    if not any(given):
        return
    if not all(given) or not 0 <= options.process < options.processes:
        raise InputError(
            "Several hosts need --coordinator HOST:PORT, --processes N, and on each its own "
            "--process, from 0 to N - 1."
        )
    if not options.coordinator.rpartition(":")[2].isdecimal():
        raise InputError(f"--coordinator {options.coordinator} has no port. Write HOST:PORT.")
    # This service takes SIGTERM as a notice, so that a scheduler's signal would end nothing.
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(
        options.coordinator,
        options.processes,
        options.process,
        cluster_detection_method="deactivate",  # it would query a cloud's metadata address
        coordinator_bind_address=options.coordinator,  # and not every interface
    )
