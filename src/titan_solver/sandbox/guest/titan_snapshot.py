"""Prepare the snapshot to minimize copy-on-write page faults, which dominate a run's cost."""

import gc
from collections.abc import Callable

WARM_UP_RUNS = 200
MAX_SMALL_OBJECT_BYTES = 512
FILLER_BYTES_BY_SIZE_RANGE = {
    range(0, MAX_SMALL_OBJECT_BYTES, 8): 2**18,
    range(MAX_SMALL_OBJECT_BYTES, 8192, 256): 2**17,
}
_fillers: list[bytes] = []


def prepare_snapshot(run_sample: Callable[[], object]) -> None:
    """Warm up the interpreter with `run_sample`, then fill and freeze the heap."""
    for _ in range(WARM_UP_RUNS):  # The interpreter rewrites bytecode until it is specialised.
        run_sample()
    gc.collect()
    # Fill the free blocks that imports left in the heap, so that new objects are contiguous.
    for sizes, bytes_per_size in reversed(FILLER_BYTES_BY_SIZE_RANGE.items()):
        for size in reversed(sizes):
            _fillers.extend(bytes(size + 1) for _ in range(bytes_per_size // (size + 16)))
    gc.freeze()  # A collection would touch every object.
