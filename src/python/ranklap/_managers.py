"""Defines the managers, which run channels and write their reports."""

from __future__ import annotations

import functools
import os
import sys
from typing import TYPE_CHECKING, TypeVar

from . import _native
from ._process import note_workers

if TYPE_CHECKING:
    from mpi4py.MPI import Comm

_Self = TypeVar("_Self", bound="ChannelManager")


class ChannelManager:
    """Runs channels of the program's own. As a context manager, it starts and stops.

    The name labels the reports. A manager that was started and never flushed writes this rank's
    own output when it is destroyed, or at exit.
    """

    def __init__(self, name: str | None = None) -> None:
        self._manager = _native.new_manager("" if name is None else name)

    def add(self, config: str) -> None:
        """Adds the channels of a string. If it has a mistake, raises ValueError and adds none."""
        _native.add_channels(self._manager, config)

    def start(self) -> None:
        """Starts counting. The manager adds up all that runs between a start and a stop."""
        _native.start_manager(self._manager)

    def stop(self) -> None:
        """Stops counting until the next start."""
        note_workers()
        _native.stop_manager(self._manager)

    def flush(self) -> None:
        """Writes this rank's own output, with no communication. It resets nothing."""
        note_workers()
        _native.flush_manager(self._manager)

    def empty(self) -> bool:
        """Returns whether the manager has no channels."""
        return _native.is_manager_empty(self._manager)

    def __enter__(self: _Self) -> _Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


class MpiChannelManager(ChannelManager):
    """A manager that reports for a communicator. Making it is collective on that communicator."""

    def __init__(self, comm: Comm, name: str | None = None) -> None:
        self._manager = _new_mpi_manager(comm, name, binds=False)

    def collective_flush(self) -> None:
        """Writes one report for the communicator. It waits for its ranks for flush.timeout."""
        note_workers()
        _native.flush_manager_collectively(self._manager)


def environment() -> ChannelManager:
    """Returns the manager of the channels in RANKLAP_CONFIG, which is started already."""
    return _permanent_wrapper(_native.environment_manager())


def bind_communicator(comm: Comm, name: str | None = None) -> MpiChannelManager:
    """Has the channels of RANKLAP_CONFIG write one report for `comm`, inside MPI_Finalize.

    This is collective on `comm`, which is a communicator of mpi4py. The name labels the report.
    """
    return _permanent_wrapper(_new_mpi_manager(comm, name, binds=True))


@functools.cache
def _permanent_wrapper(manager: _native._Manager) -> MpiChannelManager:
    wrapper = MpiChannelManager.__new__(MpiChannelManager)
    wrapper._manager = manager
    return wrapper


def _new_mpi_manager(comm: Comm, name: str | None, binds: bool) -> _native._Manager:
    # Importing mpi4py.MPI would initialise MPI, and whoever has a communicator has imported it.
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or not isinstance(comm, mpi.Comm):
        raise TypeError(f"comm must be a communicator of mpi4py, not {type(comm)}")
    file = os.fsencode(getattr(mpi, "__file__", ""))
    handle = None if comm == mpi.COMM_NULL else mpi._handleof(comm)
    return _native.new_mpi_manager(file, handle, "" if name is None else name, binds)
