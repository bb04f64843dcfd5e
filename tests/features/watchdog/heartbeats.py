"""Reads files of heartbeats, as features/watchdog/heartbeat_format.hpp lays them out."""

import struct
from types import SimpleNamespace

FIELDS = """
    mark:Q checksum:Q sequence:I rank:i world_size:i pid:i pid_space:Q start_ticks:I inode:I
    launch:10s has_exact_launch:B state:B phase:B call_state:B signal:B unused:B host:64s
    program:24s started_unix_ns:q mpi_init_unix_ns:q unix_ns:q elapsed_ns:q signal_ns:q
    interval_ns:q stall_ns:q idle_ns:q longest_idle_ns:q iterations:Q collectives:Q mpi_calls:Q
    cpu_ns:q bytes_read:q bytes_written:q resident:q limit:q used:q cgroup_kills:H host_kills:H
    limit_owner:B3x region:64s loop:24s mpi_call:32s gone_unix_ns:q gone_count:i gone:12s
    death:120s exit_status:i history_size:I history:448s
"""
NAMES, CODES = zip(*(field.split(":") for field in FIELDS.split()))
RECORD = struct.Struct("=" + "".join(CODES))
STATES = "running", "stalled", "signalled", "ended", "died"


def checksum_of(record):
    total = 0
    for (word,) in struct.iter_unpack("Q", record[16:]):
        total = (total ^ word) * 0x9E3779B97F4A7C15 % 2**64
        total ^= total >> 32
    return total


def decoded(record):
    beat = SimpleNamespace(**dict(zip(NAMES, RECORD.unpack(record))))
    if beat.mark == 0 or beat.checksum != checksum_of(record):
        return None
    for name in ("launch", "host", "program", "region", "loop", "mpi_call"):
        setattr(beat, name, getattr(beat, name).rstrip(b"\0").decode())
    beat.state = STATES[beat.state]
    beat.gone = list(struct.unpack("3i", beat.gone))[: beat.gone_count]
    beat.history = list(struct.iter_unpack("7f", beat.history))[: beat.history_size]
    return beat


def heartbeats(folder):
    """The latest record of each slot in the job folders there, by rank."""
    found = []
    for path in folder.glob("ranklap-*/*.heartbeat"):
        for slot in struct.iter_unpack("1024s1024s", path.read_bytes()):
            if whole := list(filter(None, map(decoded, slot))):
                found.append(max(whole, key=lambda beat: beat.sequence))
    return sorted(found, key=lambda beat: beat.rank)
