"""Loads the runtime, and adapts it to how Python starts workers and how it ends after Ctrl-C."""

import atexit
import os
import sys

# multiprocessing imports the first when it first starts a process, by any method. joblib and loky
# start theirs through modules of their own.
_WORKER_STARTERS = (
    "multiprocessing.popen_fork",
    "joblib.externals.loky.backend.popen_loky_posix",
    "loky.backend.popen_loky_posix",
)


def _is_worker() -> bool:
    """Returns whether multiprocessing started this process."""
    # A spawned worker, or a fork server, imports the main module before it knows of its parent.
    starts = "multiprocessing.spawn import spawn_main;", "multiprocessing.forkserver import main;"
    if any(start in word for word in sys.orig_argv for start in starts):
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
    if any(name in sys.modules for name in _WORKER_STARTERS) and not _is_worker():
        _native.report_workers()


class _WorkerWatcher:
    """Notes the first worker as it starts, since MPI_Finalize may report long before the exit.

    multiprocessing has no hook for that. So this is a finder of modules, which never finds one.
    """

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in _WORKER_STARTERS and not _is_worker():
            _native.report_workers()


def _at_exit() -> None:
    note_workers()
    # After an uncaught KeyboardInterrupt, Python ends itself with SIGINT, so the C library's exit
    # handlers never run. One with a prompt goes on. An embedded one has no command line, and leaves
    # the end to its host.
    was_interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    if was_interrupted and not hasattr(sys, "ps1") and sys.orig_argv:
        _native.report_before_sigint()


atexit.register(_at_exit)
note_workers()
sys.meta_path.insert(0, _WorkerWatcher())
