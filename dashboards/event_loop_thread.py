"""An asyncio event loop on a dedicated thread, controlled from synchronous code."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AsyncExitStack


class EventLoopThread:
    """A daemon thread called `name` that runs an event loop from construction until `stop_loop`."""

    def __init__(self, name: str) -> None:
        self._exit_stack = AsyncExitStack()
        self._stop_requested = asyncio.Event()
        loop_future: Future[asyncio.AbstractEventLoop] = Future()
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._run_until_stopped(loop_future)), name=name, daemon=True
        )
        self._thread.start()
        self._loop = loop_future.result()

    def schedule_callback(self, callback: Callable[[], object]) -> None:
        """Call `callback` on the loop. Raises RuntimeError if the loop is closed."""
        self._loop.call_soon_threadsafe(callback)

    def enter_context(self, manager: AbstractAsyncContextManager[None]) -> None:
        """Enter `manager` on the loop and wait for that. It is exited when the loop stops."""
        asyncio.run_coroutine_threadsafe(self._exit_stack.enter_async_context(manager), self._loop).result()

    def stop_loop(self, shut_down: Callable[[], Awaitable[None]], timeout_s: float) -> None:
        """Await `shut_down`, exit the contexts and cancel the remaining tasks. Wait at most `timeout_s`."""
        self.schedule_callback(lambda: self._exit_stack.push_async_callback(shut_down))
        self.schedule_callback(self._stop_requested.set)
        self._thread.join(timeout_s)

    async def _run_until_stopped(self, loop_future: Future[asyncio.AbstractEventLoop]) -> None:
        loop_future.set_result(asyncio.get_running_loop())
        async with self._exit_stack:
            await self._stop_requested.wait()
