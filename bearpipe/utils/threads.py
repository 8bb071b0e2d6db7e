"""Thread parallelism. Kernels and polars release the GIL, so no subprocesses are needed."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat


@functools.cache
def _get_thread_pool(thread_count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count)


os.register_at_fork(after_in_child=_get_thread_pool.cache_clear)


def map_in_threads[T, R](function: Callable[[T], R], items: Sequence[T], jobs: int) -> list[R]:
    """Return `function` of each item, in order. With `jobs` above 1, a nested call can deadlock."""
    if jobs == 1 or len(items) < 2:
        return [function(item) for item in items]
    return list(_get_thread_pool(jobs).map(function, items))


def prefetch_items[T](items: Iterable[T]) -> Iterator[T]:
    """Yield `items`, none of which may be None, while a background thread produces the next."""
    iterator, executor = iter(items), ThreadPoolExecutor(1)
    try:
        for item in executor.map(lambda _: next(iterator, None), repeat(None), buffersize=1):
            if item is None:
                return
            yield item
    finally:
        executor.shutdown(wait=False)
