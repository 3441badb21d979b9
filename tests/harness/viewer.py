"""Reads the viewer as a person does, from what is on the page. Exact figures are in <data>."""

import base64
import gzip
import itertools
import re

from .capture import run_pitviper
from .environment import PITVIPER

PAGE_NUMBERS = itertools.count()
FLAME_ROW_PX = 20

WALL_SCRIPT = """
    if (document.querySelector("#busy-clock[aria-pressed=true]")) {
        document.getElementById("wall-clock").click();
    }
"""
READ_SCRIPT = """
    const all = (selector, within = document) => [...within.querySelectorAll(selector)];
    const text = (selector, within) => within.querySelector(selector)?.textContent ?? "";
    const values = (selector, within) => all(`${selector} data`, within).map((e) => +e.value);
    const named = (element) => [text(".name", element), text(".place", element)];
    const cells = (row) => all("td + td", row).map((td) => [td.dataset.column, values("", td)]);
    const figures = (row) => [named(row), Object.fromEntries(cells(row))];
    const rows = (selector) => all(`${selector} tr:not(.computing)`).map(figures);
    return {
        total: values("#total")[0],
        states: all(".state:not(.left-out)").map((e) => [e.dataset.key, values("", e)[0]]),
        threads: all(".thread:not(.left-out)").map((e) => [
            text(".name", e),
            values("button", e)[0],
            all(".bar data:not(.left-out)", e).map((part) => [part.dataset.state, +part.value]),
        ]),
        generations: all(".generation").map((e) => [
            text("h3 span", e),
            values("h3", e)[0],
            values(".pauses", e),
            all(".trigger", e).map((trigger) => [named(trigger), values("", trigger)[0]]),
        ]),
        functions: rows("#function-rows"),
        tasks: rows("#task-rows"),
        callers: rows("#callers tbody"),
        callees: rows("#callees tbody"),
        waits: rows("#wait-rows"),
        requests: rows("#request-rows"),
        lines: rows("#lines tbody"),
        cursor: [text("#flame-cursor .name", document), values("#flame-cursor")[0]],
    };
"""


def export_page(folder, capture, *arguments, program=PITVIPER):
    path = folder / f"page{next(PAGE_NUMBERS)}.html"
    run_pitviper("export", *capture.paths, "-f", "html", "-o", path, *arguments, program=[program])
    return path


def unpack_page(html):
    encoded = re.search(r'id="data"[^>]*>([^<]+)<', html)[1]
    return gzip.decompress(base64.b64decode(encoded)).decode()


def data_of(page):
    return unpack_page(page.read_text())


class Viewer:
    def __init__(self, browser, path, fragment="", is_on_wall=True):
        """A page opens on the busy clock, and a report on the wall clock."""
        self.browser = browser
        browser.open(f"{path.as_uri()}#{fragment}")
        browser.wait_until("document.documentElement.dataset.status")
        assert browser.run("return document.documentElement.dataset.status") == "ready"
        if is_on_wall and "clock=" not in fragment:
            browser.run(WALL_SCRIPT)

    def read(self):
        return self.browser.run(READ_SCRIPT)

    def read_with_every_function(self):
        """And with every thread, task and wait."""
        more = """
            const buttons = ":is(#functions, #threads, #tasks, #waits) .more[data-key=more]";
            for (let more; (more = document.querySelector(buttons)); ) more.click();
        """
        return self.browser.run(more + READ_SCRIPT)

    def read_details_of_every_function(self):
        """Returns what read() does after a click on each row of the table."""
        return self.browser.run(
            f"""
            const read = () => {{ {READ_SCRIPT} }};
            const links = () => document.querySelectorAll("#function-rows .function");
            return [...links().keys()].map((row) => {{
                links()[row].click();
                const {{ functions, callers, callees, lines }} = read();
                return {{ name: functions[row][0], callers, callees, lines }};
            }});
            """
        )

    def text(self, selector):
        """What a person sees there, and so nothing if it is hidden."""
        return self.browser.find(selector).text

    def ranking(self, kind):
        """The names and figures of the sidebar's rows for threads, endpoints and so on."""
        script = """
            return [...document.querySelectorAll(`.ranked.${arguments[0]} > button`)].map((row) =>
                [row.querySelector(".name").textContent, +row.querySelector("data").value]);
        """
        return list(map(tuple, self.browser.run(script, kind)))

    def is_in_sight(self, selector):
        script = """
            const { top, bottom } = document.querySelector(arguments[0]).getBoundingClientRect();
            return top >= 0 && top < bottom && bottom <= innerHeight;
        """
        return self.browser.run(script, selector)

    def function_names(self):
        return self.browser.texts("#function-rows .name")

    def cursor(self):
        """The name and time in the line under the flame graph."""
        return tuple(self.read()["cursor"])

    def click_frame(self, depth, across):
        self.browser.click("#flame-canvas", across, (depth + 0.5) * FLAME_ROW_PX)

    def hover_frame(self, depth, across):
        point = self.browser.point_in("#flame-canvas", across, (depth + 0.5) * FLAME_ROW_PX)
        self.browser.hover(*point)
        return self.text("#tooltip")

    def pixel(self, canvas, across, down_px):
        script = """
            const [selector, across, y] = arguments;
            const canvas = document.querySelector(selector);
            const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
            copy.drawImage(canvas, 0, 0);
            return [...copy.getImageData(across * canvas.width, y, 1, 1).data];
        """
        return tuple(self.browser.run(script, canvas, across, down_px))

    def frame_colour(self, depth, across):
        """Above the label."""
        return self.pixel("#flame-canvas", across, depth * FLAME_ROW_PX + 2)

    def colour(self, name):
        """Of the style sheet, in the present theme."""
        script = """
            const probe = document.getElementById("colour-probe");
            probe.style.color = `var(--${arguments[0]})`;
            return getComputedStyle(probe).color.match(/\\d+/g).map(Number);
        """
        return (*self.browser.run(script, name), 255)
