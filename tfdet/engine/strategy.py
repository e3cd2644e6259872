"""Choose the devices that a run trains on."""

import functools
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import tensorflow as tf

from tfdet.backends.replicated import worker_count
from tfdet.common.errors import TfdetError, check_choice
from tfdet.engine.loopback import are_local, can_confine, confining

STRATEGIES = ("auto", "single", "mirrored", "multi-worker")


def choose_strategy(
    name: str | tf.distribute.Strategy = "auto", expose_workers: bool = False
) -> tf.distribute.Strategy:
    """Return a `tf.distribute` strategy by name. Repeated calls return the same object.

    For multi-worker training, call this before anything else runs in TensorFlow, which includes
    building a model.

    Args:
        name: "single" for the current strategy (one device, outside any scope), "mirrored" for all
            of this machine's GPUs, or "multi-worker" for the cluster in `TF_CONFIG`. "auto" chooses
            the strategy whose scope is active, else "multi-worker" if `TF_CONFIG` lists several
            workers, else "mirrored" if there are several GPUs, else "single". A strategy object is
            returned unchanged.
        expose_workers: Let workers that are all on this machine listen on every network interface.
            By default they accept only local connections, as they have no authentication. Workers
            on several machines always listen on every interface.

    Returns:
        The strategy, to pass to `train` or to build a model under.

    Raises:
        TfdetError: If the name is unknown, `TF_CONFIG` is invalid or lists too few workers, the
            workers cannot start, or this system cannot restrict them to local connections.

    Example:
        ```python
        strategy = tfdet.choose_strategy()
        print(strategy.num_replicas_in_sync)
        ```
    """
    if isinstance(name, tf.distribute.Strategy):
        return name
    check_choice("--strategy", name, STRATEGIES)
    if name == "auto" and not tf.distribute.has_strategy():
        several_gpus = len(tf.config.get_visible_devices("GPU")) > 1
        name = (
            "multi-worker" if len(_workers_listed()) > 1 else "mirrored" if several_gpus else name
        )
    if name in ("auto", "single"):
        return tf.distribute.get_strategy()
    if name == "mirrored":
        return _mirrored()
    if len(addresses := _workers_listed()) < 2:
        raise TfdetError("--strategy multi-worker needs TF_CONFIG to list at least two workers.")
    if expose_workers or _multi_worker.cache_info().currsize or not are_local(addresses):
        return _multi_worker()
    if not can_confine():
        raise TfdetError(
            "This system cannot restrict the workers to local connections, and they have no "
            "authentication. If a firewall protects them, pass --expose-workers."
        )
    with confining(_own_address()):
        return _multi_worker()


def describe(strategy: Any) -> str:
    replicas, workers = strategy.num_replicas_in_sync, worker_count(strategy)
    if workers > 1:
        return f"multi-worker, {replicas} replicas on {workers} workers"
    return f"mirrored, {replicas} replicas" if replicas > 1 else "single device"


@contextmanager
def explaining_lost_workers() -> Iterator[None]:
    try:
        yield
    except (tf.errors.UnavailableError, tf.errors.DeadlineExceededError) as error:
        raise TfdetError(
            "The connection to a worker was lost. Restart all the workers with --resume."
        ) from error


@functools.cache
def _mirrored() -> tf.distribute.Strategy:
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return tf.distribute.MirroredStrategy([device.name for device in devices])


@functools.cache
def _multi_worker() -> tf.distribute.Strategy:
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except RuntimeError as error:
        raise TfdetError(
            f"The workers cannot start: {error}. Call tfdet.choose_strategy() before anything "
            "else uses TensorFlow."
        ) from error


def _own_address() -> str:
    config = json.loads(os.environ["TF_CONFIG"])
    return str(config["cluster"][config["task"]["type"]][int(config["task"]["index"])])


def _workers_listed() -> list[str]:
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        cluster = config.get("cluster", {})
        if cluster and int(config["task"]["index"]) not in range(
            len(cluster[config["task"]["type"]])
        ):
            raise ValueError("no such index")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise TfdetError(
            'TF_CONFIG must be JSON like {"cluster": {"worker": ["a:2222", "b:2222"]}, "task": '
            f'{{"type": "worker", "index": 0}}}}, and the task must be in the cluster ({error!r}).'
        ) from None
    if others := set(cluster) - {"chief", "worker"}:
        raise TfdetError(f"TF_CONFIG may list a chief and workers, but not {', '.join(others)}.")
    return [address for addresses in cluster.values() for address in addresses]
