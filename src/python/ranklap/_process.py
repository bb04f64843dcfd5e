"""Loads the runtime, and adapts it to how Python starts workers and how it ends after Ctrl-C."""

import atexit
import os
import sys


def _is_worker() -> bool:
    """Returns whether multiprocessing started this process."""
    # A spawned worker imports the main module before it knows of its parent.
    if any(word.startswith("from multiprocessing.") for word in sys.orig_argv):
        return True
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing is not None and multiprocessing.parent_process() is not None


def _load_runtime_in_worker() -> None:
    """Starts the runtime without the channels of RANKLAP_CONFIG.

    A worker inherits that variable and its parent's rank, so it would write over the parent's
    reports. The variable is put back for the programs that the worker may start.
    """
    config = os.environ.pop("RANKLAP_CONFIG", None)
    from . import _native

    # Under `ranklap run` the runtime has read the variable already.
    _native.stop_manager(_native.environment_manager())
    if config is not None:
        os.environ["RANKLAP_CONFIG"] = config


if _is_worker():
    _load_runtime_in_worker()

from . import _native  # noqa: E402


def note_workers() -> None:
    """Has later reports say that they lack the workers' regions, if there have been workers."""
    # multiprocessing imports this module when it first starts a process, by any method.
    if "multiprocessing.popen_fork" in sys.modules and not _is_worker():
        _native.report_workers()


def _at_exit() -> None:
    note_workers()
    # After an uncaught KeyboardInterrupt, Python ends itself with SIGINT, so the C library's exit
    # handlers never run. An embedded Python has no command line, and leaves the end to its host.
    if getattr(sys, "last_type", None) is KeyboardInterrupt and sys.orig_argv:
        _native.report_before_sigint()


atexit.register(_at_exit)
os.register_at_fork(after_in_parent=note_workers)  # MPI_Finalize may report before the exit.
