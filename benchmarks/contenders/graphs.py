"""The jobs as LangGraph graphs: async nodes on AsyncSqliteSaver, blocking ones on SqliteSaver."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from typing import Annotated, Any, TypedDict
from uuid import uuid4

from langgraph.channels import Topic
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

from benchmarks.calls import Ready, Setup
from benchmarks.contenders.connections import CountingConnection, audit_journal
from benchmarks.jobs import CALLS_IN_A_ROW, DEGREE, Job


class Batch(TypedDict):
    numbers: list[int]
    # The usual reducer, operator.add, copies the list for each item.
    results: Annotated[Sequence[int], Topic(int, accumulate=True)]


class Counter(TypedDict):
    n: int
    turns: int


def graph_for(job: Job, function: Callable[[Any], Any]) -> Any:
    channel = "results" if job.shape == "batch" else "n"
    blocking = job.call == "blocking"

    async def async_node(state):  # type: ignore[no-untyped-def]  # A type would be a schema.
        return {channel: await function(state)}

    node: Any = (lambda state: {channel: function(state)}) if blocking else async_node

    def add_edges(source: str, choose: Callable[[Any], Any]) -> None:
        # In an async graph, a plain function would cost a trip to a thread.
        async def async_choose(state):  # type: ignore[no-untyped-def]
            return choose(state)

        graph.add_conditional_edges(source, choose if blocking else async_choose)

    graph: Any = StateGraph(Batch if job.shape == "batch" else Counter)
    if job.shape == "batch":
        graph.add_node("call", node)
        add_edges(START, lambda state: [Send("call", {"n": n}) for n in state["numbers"]])
    elif job.shape == "executions":
        graph.add_sequence([(f"call{number}", node) for number in range(CALLS_IN_A_ROW)])
        graph.add_edge(START, "call0")
    else:
        graph.add_node("call", node)
        graph.add_edge(START, "call")
        add_edges("call", lambda state: "call" if state["n"] < state["turns"] else END)
    return graph


async def open_saver(setup: Setup, stack: AsyncExitStack) -> Any:
    if setup.job.call == "blocking":
        from langgraph.checkpoint.sqlite import SqliteSaver

        plain = sqlite3.connect(setup.journal, check_same_thread=False, factory=CountingConnection)
        return SqliteSaver(stack.enter_context(closing(plain)))
    import aiosqlite
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    opening = aiosqlite.connect(setup.journal, factory=CountingConnection)
    return AsyncSqliteSaver(await stack.enter_async_context(opening))


@asynccontextmanager
async def prepare(setup: Setup) -> AsyncIterator[Ready]:
    job = setup.job

    async def execute(input: dict[str, Any]) -> Any:
        config: dict[str, Any] = {
            "configurable": {"thread_id": uuid4().hex},
            "recursion_limit": job.size + 10,
        }
        if job.shape == "batch":
            config["max_concurrency"] = DEGREE
        if job.call == "blocking":
            return await asyncio.to_thread(graph.invoke, input, config, durability=job.durability)
        return await graph.ainvoke(input, config, durability=job.durability)

    async def run(size: int) -> list[int]:
        match job.shape:
            case "batch":
                return list((await execute({"numbers": list(range(size))}))["results"])
            case "executions":
                states = await asyncio.gather(*(execute({"n": n}) for n in range(size)))
                return [state["n"] for state in states]
            case _:
                return [(await execute({"n": 0, "turns": size}))["n"]]

    async def audit() -> None:
        audit_journal(setup.journal, "writes", job.calls)

    async with AsyncExitStack() as stack:
        saver = await open_saver(setup, stack)
        graph = graph_for(job, setup.calls.function(job)).compile(checkpointer=saver)
        yield Ready(run, lambda: CountingConnection.commits, audit)
