"""The engine's one door to functions, webhooks and sources."""

import os
from collections.abc import AsyncGenerator, Callable, Coroutine, Mapping
from contextlib import aclosing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from latchwork_bindings.calls import Call
from latchwork_bindings.clock import Clock
from latchwork_bindings.function_calls import (
    AsyncCaller,
    BlockingCaller,
    Facilities,
    FunctionCaller,
)
from latchwork_bindings.functions import Registered
from latchwork_bindings.limits import UNLIMITED, Limits, LocalLimits
from latchwork_bindings.processes import IMPORTING
from latchwork_bindings.settings import Settings
from latchwork_circuits.errors import Refused, StateError
from latchwork_circuits.model import Function, Json, Webhook

if TYPE_CHECKING:
    from latchwork_bindings.webhooks.caller import WebhookCaller


class Outside:
    """Webhooks, processes and sources are imported on first use, to keep start-up short."""

    def __init__(
        self,
        functions: Mapping[str, Registered],
        settings: Settings,
        *,
        project_dir: Path | None,
        clock: Clock,
        limits: Limits | None = None,
        webhook_stand_ins: Mapping[str, Callable[..., Any]] | None = None,
    ) -> None:
        if IMPORTING in os.environ:
            raise Refused(
                "A worker process imports the file that defines a function with process=True, and "
                "that file runs a circuit as it is imported. Put that part under "
                '`if __name__ == "__main__":`.'
            )
        self._functions = functions
        self._settings = settings
        self._project_dir = project_dir or Path.cwd()
        self._stand_ins = webhook_stand_ins or {}
        self._facilities = Facilities(clock, limits or LocalLimits(clock))
        self._callers: dict[str, FunctionCaller] = {}

    def call(self, state: Function | Webhook, call: Call) -> Coroutine[Any, Any, bytes]:
        """Gives checked JSON text, or raises StateError, Declined or OutcomeLost.

        It waits for the target's limits, awaits `call.depart`, and then applies the timeout.
        """
        if isinstance(state, Webhook):
            return self._webhooks.call(state, call)
        caller = self._callers.get(state.function_id)
        if caller is None:
            return self._call_function(state.function_id, call, state.timeout)
        return caller.call(call, state.timeout)

    def read_file(self, path: str, options: Mapping[str, Json]) -> AsyncGenerator[list[Json], None]:
        """Pages of a file's items. Raises DataError with BAD_SOURCE or SOURCE_FORBIDDEN."""
        from latchwork_bindings.sources.files import file_items
        from latchwork_bindings.sources.pages import pages_in_thread

        items = file_items(path, options, self._project_dir, self._settings.data_dirs)
        return pages_in_thread(items, self._facilities.clock)

    async def read_function(self, function_id: str, call: Call) -> AsyncGenerator[list[Json], None]:
        """Pages of what a generator yields."""
        from latchwork_bindings.sources.generators import generator_pages

        async with aclosing(generator_pages(self._new_caller(function_id), call)) as pages:
            async for page in pages:
                yield page

    async def aclose(self) -> None:
        """Call it once the calls have ended or been cancelled."""
        if "_webhooks" in vars(self):
            await self._webhooks.aclose()
        for caller in self._callers.values():
            await caller.aclose()
        self._facilities.deadlines.close()
        self._facilities.threads.close()

    @cached_property
    def _webhooks(self) -> "WebhookCaller":
        from latchwork_bindings.webhooks.caller import WebhookCaller

        return WebhookCaller(
            self._settings.webhooks, self._facilities, self._call_function, self._stand_ins
        )

    async def _call_function(self, function_id: str, call: Call, timeout: float | None) -> bytes:
        if function_id not in self._callers:
            caller = self._new_caller(function_id)
            if caller.function.is_generator:
                message = f"{function_id!r} is a generator, which only a batch's source can use."
                raise StateError("data_error", "NOT_JSON", message)
            self._callers[function_id] = caller
        return await self._callers[function_id].call(call, timeout)

    def _new_caller(self, function_id: str) -> FunctionCaller:
        function = self._functions.get(function_id)
        if function is None:  # An execution keeps its circuits, but not the code that they call.
            message = f"There is no function {function_id!r} any more."
            raise StateError("execution_failure", "FUNCTION_MISSING", message)
        kind: type[FunctionCaller] = AsyncCaller if function.is_async else BlockingCaller
        if function.process:
            from latchwork_bindings.processes.pool import ProcessCaller

            kind = ProcessCaller
        given = self._settings.functions.get(function_id)
        return kind(function, given.limit if given else UNLIMITED, self._facilities)
