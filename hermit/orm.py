"""Django's ORM, from the event loop."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from django.db import close_old_connections

from hermit.threads import run_in

P = ParamSpec("P")
T = TypeVar("T")

THREADS = 6

_threads = ThreadPoolExecutor(THREADS, "hermit-orm")


async def run_orm(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    def run() -> T:
        try:
            return function(*args, **kwargs)
        finally:
            close_old_connections()

    return await run_in(_threads, run)
