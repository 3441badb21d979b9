"""Captures with asyncio tasks, whose figures are round enough to check by eye."""

from .trace_builder import EXECUTOR, GC, UNKNOWN, Function, Line, Trace, task

MS = 1_000_000
S = 1000 * MS


def asyncio(name, file="tasks.py", line=1):
    return Function(name, f"/src/asyncio/{file}", line)


MODULE = Function("<module>")
MAIN = Function("main", line=30)
RUN = asyncio("run", "runners.py")
HANDLE = asyncio("Handle._run", "events.py")
SELECT = Function("select", "/src/selectors.py")
SLEEP = asyncio("sleep", line=600)
GATHER = asyncio("gather", line=700)
CREATE_TASK = asyncio("create_task", line=300)
LOOP_CREATE_TASK = asyncio("BaseEventLoop.create_task", "base_events.py")
LOOP = (MODULE, RUN, HANDLE)

VIEW = Function("view", line=10)
FETCH = Function("fetch", line=50)
PARSE = Function("parse", line=60)
QUERY = Function("query", line=70)
WORKER = Function("_worker", "/src/concurrent/futures/thread.py")
WORK_ITEM = Function("_WorkItem.run", "/src/concurrent/futures/thread.py", 50)


def reference_trace():
    """main starts a task that sleeps 1 s, gathers sleeps of 1, 2 and 3 s, and awaits the first."""
    trace = Trace()
    thread = trace.thread()
    thread.add([MODULE], calls=1)
    thread.add([MODULE, RUN], calls=1, spawned=3 * S)
    thread.add([MODULE, RUN, LOOP_CREATE_TASK], calls=1, spawned=3 * S)
    main = (MODULE, RUN, LOOP_CREATE_TASK, task(MAIN), MAIN)
    thread.add(LOOP, by_task=main[:-1], calls=1)
    thread.add([*LOOP, MAIN], MS, by_task=main, calls=1, resumes=1, step=MS)
    thread.suspend(main, 3 * S - MS)
    for starter, seconds in (CREATE_TASK, [1]), (GATHER, [1, 2, 3]):
        count, stack = len(seconds), (starter, LOOP_CREATE_TASK)
        for depth, calls, spawned in (1, 1, max(seconds)), (2, count, sum(seconds)):
            own = stack[:depth]
            thread.add([*LOOP, MAIN, *own], by_task=main + own, calls=calls, spawned=spawned * S)
        sleep = (*main, *stack, task(SLEEP), SLEEP)
        thread.add(LOOP, by_task=sleep[:-1], calls=count)
        thread.add([*LOOP, SLEEP], count * MS, by_task=sleep, calls=count, resumes=count, step=MS)
        thread.suspend(sleep, sum(seconds) * S - count * MS)
    thread.add([MODULE, RUN, SELECT], 3 * S - 5 * MS, "IDLE", calls=4)
    return trace


def spawning_trace():
    """crawl calls itself, and starts tasks of itself, one of them in a finalizer."""
    trace = Trace()
    thread = trace.thread()
    crawl = Function("crawl")
    stack = LOOP
    for depth, starter in enumerate([[CREATE_TASK], [GATHER], [GC, PARSE, CREATE_TASK]], 1):
        thread.add([*LOOP, *starter], by_task=(*stack, *starter), calls=1, spawned=depth * 7 * MS)
        stack = (*stack, *starter, task(crawl))
        thread.add(LOOP, by_task=stack, calls=1)
        for level in 1, 2:
            stack = (*stack, crawl)
            thread.add([*LOOP, *[crawl] * level], depth * MS, by_task=stack, calls=1)
        thread.add([*LOOP, crawl, crawl, GC], depth * MS, "GC", (*stack, GC))
        thread.suspend(stack, depth * 4 * MS)
    return trace


def service(name="poller", query_ms=700):
    """view awaits fetch, and a query in a pool. A task with a name sleeps, and blocks the loop."""
    trace = Trace()
    loop, pool = trace.thread(), trace.thread("pool", tid=8)
    view = (task(VIEW), Line(VIEW, 12))
    fetch = (*view, task(FETCH), Line(FETCH, 52))
    poller = (task(MAIN, name), Line(MAIN, 33))

    def run(stack, own_cnt, time_ms, state="CPU", step_ms=0):
        figures = {"waits": time_ms // 10, "step": step_ms * MS}
        loop.add([*LOOP, *stack[-own_cnt:]], time_ms * MS, state, stack, **figures)

    run(view, 1, 100, step_ms=7)
    run((*fetch, Line(PARSE, 61)), 2, 200, step_ms=20)
    run((*fetch, Line(PARSE, 61), GC), 3, 30, "GC")
    run((*fetch, Line(PARSE, 62)), 2, 10, "RUNQUEUE")
    run(poller, 1, 400, "SLEEP", step_ms=250)
    loop.add([*LOOP, PARSE], 60 * MS, waits=6)
    loop.add([MODULE, RUN, SELECT], 200 * MS, "IDLE", waits=2)

    querying = (task(VIEW), Line(VIEW, 14))
    work = (WORK_ITEM, Line(QUERY, 71))
    by_task = (*querying, EXECUTOR, *work)
    pool.add([WORKER, *work], query_ms * MS, by_task=by_task, waits=query_ms // 10, step=S)
    pool.add([WORKER], (1000 - query_ms) * MS, "LOCK_WAIT", waits=1)

    loop.suspend(view, 2000 * MS, waits=200)
    loop.suspend(querying, query_ms * MS, waits=query_ms // 10)
    loop.suspend((*fetch, Line(SLEEP, 605)), 1760 * MS, waits=176)
    loop.suspend((task(MAIN, name), Line(MAIN, 34), Line(SLEEP, 605)), 600 * MS, waits=60)
    loop.suspend([UNKNOWN], 50 * MS, waits=5)
    return trace


def save_sampled(trace, path, **options):
    estimated = ["awaiting", "longest_step"]
    return trace.save(path, timeline=False, estimated=estimated, kind="SAMPLED", **options)
