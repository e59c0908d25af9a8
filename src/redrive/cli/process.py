"""Settings for a process that is ours alone. A program that imports Redrive keeps its own."""

import atexit
import ctypes
import gc
import os
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune() -> None:
    """Call it before pydantic or Arrow is imported, and before any thread starts."""
    # Python's last search for garbage would add a fifth to a short command.
    atexit.register(gc.freeze)
    gc.set_threshold(50_000)  # Records make many objects and few cycles.
    # pydantic would search every installed package for plugins, and show them our settings.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Arrow's own allocator hands each batch's memory back, and the kernel must clear it for the next.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # With a heap for each thread, what the capture frees would be of no use to the delivery.
        mallopt(_M_ARENA_MAX, 1)
        # A batch's buffers come from that heap, and stay in it for the next batch.
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)
