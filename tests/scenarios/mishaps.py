"""Bad luck for a broker, through tests/preload/mishaps.c. It cannot go with a sanitizer."""
import ctypes
import mmap
import time

from stack.mosquitto import BUILD


class Mishaps(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in (
        "clock_shift_s", "allocations_a_failure", "failed_allocations", "writers_cannot_read",
        "failed_reads", "syncs_by_main_thread", "http_shift_s", "has_sd_card", "hanging_lookups")]

    def unset_clock(self):
        self.clock_shift_s = 100 - int(time.time())


def befall(broker):
    """It takes effect at the broker's next start."""
    path = broker.folder / "mishaps"
    path.write_bytes(bytes(ctypes.sizeof(Mishaps)))
    broker.environment.update(LD_PRELOAD=str(BUILD / "tests/libmishaps.so"), MISHAPS=str(path))
    with open(path, "r+b") as file:
        return Mishaps.from_buffer(mmap.mmap(file.fileno(), 0))
