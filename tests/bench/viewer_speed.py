"""How long the viewer takes on 100,000 stacks: run it after `make`, on an otherwise idle machine.

Each action is timed in headless Chromium, which draws in software, from its event to the end of the
next frame. Figures are the median and the worst of several rounds.
"""

import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness.browser import start_browser
from harness.trace_builder import Function, Trace, number
from harness.viewer import Viewer, export_page
from harness.weighted_examples import Recording, Segment

STACK_CNT = 100_000
FUNCTION_CNT = 10_000
THREAD_CNT = 50
SEGMENT_CNT = 1_000_000
MAX_DEPTH = 60
ROUNDS = 7

TIMED_SCRIPT = """
    const done = arguments[0];
    const find = (selector) => document.querySelector(selector);
    const pointAt = (type, selector, across, downPx) => {
        const { left, top, width } = find(selector).getBoundingClientRect();
        const where = { clientX: left + across * width, clientY: top + downPx };
        find(selector).dispatchEvent(new PointerEvent(type, where));
    };
    const type = (selector, text, event = "input") => {
        find(selector).value = text;
        find(selector).dispatchEvent(new Event(event));
    };
    const start = performance.now();
    %s;
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
"""
# Each is an action, and what undoes it.
ACTIONS = {
    "hover": (
        "pointAt('pointermove', '#flame-canvas', 0.01, 70)",
        "pointAt('pointerleave', '#flame-canvas', 0, 0)",
    ),
    "zoom": ("pointAt('click', '#flame-canvas', 0.01, 70)", "find('#reset-zoom').click()"),
    "search": ("type('#search', 'function_12')", "type('#search', '')"),
    "invert": ("find('#inverted').click()", "find('#top-down').click()"),
    "switch to wall": ("find('#wall-clock').click()", "find('#cpu-clock').click()"),
    "filter by thread": ("find('.thread button').click()", "find('.chip').click()"),
    "only your code": ("find('#own-frames').click()", "find('#folded-frames').click()"),
    "sort": (
        "find('#function-head [data-column=name] button').click()",
        "find('#function-head [data-column=self] button').click()",
    ),
    "callers": ("find('#function-rows .function').click()", "find('#close-details').click()"),
}
RANGE_ACTION = {
    "range": ("type('#range-from', '1ms', 'change')", "find('.chip').click()"),
    "zoom the timeline": ("find('#zoom-in').click()", "find('#zoom-out').click()"),
    "chart a thread": (
        "find('#timeline-labels > :nth-child(2)').click()",
        "find('#timeline-labels > :nth-child(1)').click()",
    ),
}


def large_trace():
    """Each stack branches off an earlier one. A few functions and stacks have most of the time."""
    choose, trace = random.Random(1), Trace()
    threads = [trace.thread(f"worker-{n}", tid=100 + n) for n in range(THREAD_CNT)]
    functions = [
        Function(f"Class{n % 300}.function_{n}", f"/src/package{n % 20}/module{n % 500}.py", n + 1)
        for n in range(FUNCTION_CNT)
    ]
    stacks, leaves = [(0,)], {}
    while len(leaves) < STACK_CNT:
        stack = choose.choice(stacks)
        stack = stack[: MAX_DEPTH - 10][: len(stack) - choose.randrange(min(len(stack), 6))]
        for _ in range(choose.randint(1, 9)):
            frame = number(trace.functions, functions[int(FUNCTION_CNT * choose.random() ** 4)])
            stack += (number(trace.nodes, (stack[-1], frame)),)
        stacks.append(stack)
        state = choose.choice(["CPU", "CPU", "CPU", "IO_WAIT", "LOCK_WAIT"])
        leaves[stack[-1]] = (choose.choice(threads), state, int(1000 * choose.paretovariate(1.2)))

    for _ in range(SEGMENT_CNT // STACK_CNT):
        for node, (thread, state, time_ns) in leaves.items():
            thread.stack = [node]
            thread.spend(time_ns, state)
    return trace, statistics.mean(map(len, stacks)) - 1


def large_recording(trace):
    """The same segments with accounts, so that the page must scale. Half of them have a sample."""
    accounts = {"CPU": "cpu", "IO_WAIT": "poll", "LOCK_WAIT": None}
    segments = [
        Segment(start_ns, time_ns, weight_ns, thread, node, 0, state, accounts[state])
        for n, (thread, node, state, start_ns, time_ns, _) in enumerate(trace.timeline)
        for weight_ns in [2 * time_ns * ((n + n // STACK_CNT) % 2) * bool(accounts[state])]
    ]
    return Recording(trace, segments)


def print_times(name, times_ms):
    print(f"  {name:18}{statistics.median(times_ms):6.0f} ms, at worst {max(times_ms):.0f}")


def measure(browser, capture, actions):
    started_s = time.monotonic()
    page = export_page(capture.paths[0].parent, capture, "--clock", "cpu")
    print(f"  export {time.monotonic() - started_s:.1f} s, file {page.stat().st_size / 1e6:.1f} MB")

    def load_ms():
        Viewer(browser, page, is_on_wall=False)
        return browser.run("return performance.now()")

    def action_ms(action, undoing):
        time_ms = browser.driver.execute_async_script(TIMED_SCRIPT % action)
        browser.driver.execute_async_script(TIMED_SCRIPT % undoing)
        return time_ms

    print_times("load", [load_ms() for _ in range(ROUNDS)])
    for name, steps in actions.items():
        print_times(name, [action_ms(*steps) for _ in range(ROUNDS)])
    if errors := browser.take_errors():
        sys.exit(f"the page had errors: {errors}")


def main():
    trace, depth = large_trace()
    with tempfile.TemporaryDirectory() as folder, start_browser() as browser:
        print(
            f"{STACK_CNT:,} stacks, {depth:.0f} deep on average, {len(trace.nodes):,} nodes, "
            f"{len(trace.functions):,} functions, {THREAD_CNT} threads"
        )
        sampled = trace.save(Path(folder) / "a.pvp", timeline=False, kind="SAMPLED")
        measure(browser, sampled, ACTIONS)
        print(f"The same as a trace, with a timeline of {len(trace.timeline):,} segments")
        measure(browser, trace.save(Path(folder) / "b.pvp"), ACTIONS | RANGE_ACTION)
        print("The same as a recording, whose samples the page scales")
        measure(
            browser, large_recording(trace).save(Path(folder) / "c.pvp"), ACTIONS | RANGE_ACTION
        )


if __name__ == "__main__":
    main()
