"""The viewer under a real pointer and keyboard."""

import pytest
from selenium.webdriver import Keys

from harness.groups import SECOND_BROWSER
from harness.trace_builder import Function, Line, Trace, named
from harness.trace_examples import US
from harness.viewer import Viewer, export_page
from harness.viewer_examples import crowded_trace, shop_trace

pytestmark = SECOND_BROWSER

FIRST_LANE_PX = 28


@pytest.fixture(scope="module")
def shop_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    return export_page(folder, shop_trace().save(folder / "shop.pvp"))


@pytest.fixture(scope="module")
def crowded_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crowded")
    return export_page(folder, crowded_trace().save(folder / "crowded.pvp"))


@pytest.fixture
def shop(browser, shop_page):
    return Viewer(browser, shop_page)


def test_frames_are_as_wide_as_their_time(shop):
    code, wait, nothing = shop.frame_colour(1, 0.9), shop.colour("io_wait"), (0, 0, 0, 0)
    row = [shop.frame_colour(3, across) for across in (0.01, 0.49, 0.51, 0.61, 0.84, 0.86, 0.91)]

    assert len({code, wait, nothing}) == 3
    assert row == [code, code, nothing, wait, wait, code, nothing]
    assert shop.hover_frame(2, 0.3).split("\n") == [
        *("render", "shop/app.py:1"),
        *("Total", "600 µs · 60.0%", "Self", "100 µs · 10.0%", "Calls", "1"),
    ]


def test_a_click_zooms_and_back_undoes_it(browser, shop):
    shop.click_frame(2, 0.7)
    assert shop.cursor() == ("query", 300 * US)
    assert shop.frame_colour(3, 0.01) == shop.frame_colour(3, 0.82) == shop.colour("io_wait")

    shop.click_frame(3, 0.9)
    assert shop.cursor() == ("escape", 50 * US)

    browser.driver.back()
    browser.wait_until("document.querySelector('#flame-cursor .name').textContent === 'query'")
    browser.click("#reset-zoom")
    assert shop.cursor() == ("all", 1000 * US)


def test_the_inverted_graph_starts_at_the_leaves(browser, shop):
    browser.click("#inverted")
    browser.press("f")
    seen = []
    for keys in ("D", "R", "R", "R", "LLLD", "R", "LD", "R"):
        arrows = {"D": Keys.DOWN, "R": Keys.RIGHT, "L": Keys.LEFT}
        browser.press(*(arrows[key] for key in keys))
        seen.append(shop.cursor())

    assert [(name, time_ns // US) for name, time_ns in seen] == [
        *(("escape", 550), ("<I/O wait>", 250), ("main", 100), ("render", 100)),
        *(("render", 500), ("query", 50)),
        *(("main", 300), ("render", 200)),
    ]


def test_the_keyboard_alone(browser, shop):
    browser.press("f", Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert shop.frame_colour(3, 0.1) == shop.colour("io_wait")

    browser.press(Keys.TAB, Keys.ENTER)
    assert [name for (name, _), _ in shop.read()["callees"]] == ["<self>", "escape"]

    browser.press(Keys.ESCAPE)
    assert shop.text("#details") == ""
    assert browser.driver.switch_to.active_element.text == "Callers and callees"

    browser.press("c")
    assert shop.cursor() == ("query", 50 * US)

    browser.press("f", Keys.BACKSPACE)
    assert shop.cursor() == ("main", 750 * US)

    browser.press("?")
    assert "Back undoes a step" in shop.text("#help")


def test_a_filter_keeps_the_focus(browser, shop):
    browser.find(".state[data-key=io_wait]").send_keys(Keys.ENTER)
    assert shop.read()["total"] == 250 * US

    browser.press(Keys.ENTER)
    assert shop.read()["total"] == 1000 * US


def test_a_search_counts_each_stack_once(browser, shop):
    browser.press("/", "RENDER")

    assert shop.text("#matches") == "600 µs · 60.0%"
    assert shop.function_names() == ["render"]
    assert shop.frame_colour(2, 0.3) == shop.colour("found") != shop.frame_colour(2, 0.7)


def test_enter_steps_through_the_matches(browser, shop):
    browser.press("/", "/esc.pe|nothing/")
    seen = []
    for _ in range(4):
        browser.press(Keys.ENTER)
        seen.append(shop.cursor())

    assert seen == [("escape", time_us * US) for time_us in (300, 200, 50, 300)]

    browser.press(Keys.LEFT, "(")
    assert shop.text("#matches") == "not a regular expression"


def test_each_heading_sorts(browser, shop):
    def sorted_by(column):
        browser.click(f"#function-head [data-column={column}] button")
        return shop.function_names()

    assert shop.function_names()[0::3] == ["escape", "query"]
    assert sorted_by("total") == ["main", "render", "escape", "query"]
    assert sorted_by("total") == ["query", "escape", "render", "main"]
    assert sorted_by("self")[:2] == ["escape", "query"]
    assert sorted_by("calls")[:2] == ["escape", "render"]
    assert sorted_by("average") == ["main", "render", "query", "escape"]
    assert sorted_by("name") == ["escape", "main", "query", "render"]


def test_dragging_chooses_a_range(browser, shop):
    def at(across):
        return browser.point_in("#timeline-track", across)

    lane = [shop.pixel("#timeline-canvas", across, FIRST_LANE_PX) for across in (0.59, 0.61, 0.86)]
    assert lane == [shop.colour(state) for state in ("cpu", "io_wait", "cpu")]

    browser.drag(at(0.7), at(0.5))
    assert dict(shop.read()["states"]) == pytest.approx({"cpu": 1e5, "io_wait": 1e5}, abs=2 * US)

    browser.drag(at(0.7), at(0.8))
    assert dict(shop.read()["states"]) == pytest.approx({"cpu": 1e5, "io_wait": 2e5}, abs=2 * US)

    browser.click("#zoom-to-range")
    browser.hover(*at(0.4))
    assert shop.pixel("#timeline-canvas", 0.4, FIRST_LANE_PX) == shop.colour("io_wait")
    assert shop.text("#tooltip").split("\n")[1:] == ["I/O wait for 250 µs", "query", "main"]

    browser.click("#timeline-track")
    assert shop.read()["total"] == 1000 * US


@pytest.mark.parametrize(
    ("typed", "from_us"),
    [("0.55ms", 550), ("250 us", 250), ("0.0003", 300), ("-100us", 900), ("0s100us", 100)],
)
def test_a_range_takes_the_command_lines_units(browser, shop, typed, from_us):
    browser.find("#range-from").send_keys(typed, Keys.ENTER)

    assert shop.read()["total"] == (1000 - from_us) * US


def test_a_later_range_can_be_typed_over_an_earlier_one(browser, shop_page):
    viewer = Viewer(browser, shop_page, f"range={100 * US},{200 * US}")
    browser.find("#range-from").send_keys(Keys.CONTROL, "a")
    browser.press("600us", Keys.TAB, "900us", Keys.ENTER)
    assert viewer.read()["total"] == 300 * US
    assert browser.find("#range-to").get_property("value") == "0.9ms"

    for wrong in ("0.2ms", "soon", "1.2.3s"):
        browser.find("#range-to").send_keys(Keys.CONTROL, "a")
        browser.press(wrong, Keys.ENTER)
        assert viewer.read()["total"] == 300 * US
        assert "start before the end" in viewer.text("#range-problem")


def test_a_pause_is_no_time_in_a_range(browser, tmp_path):
    trace = Trace()
    thread = trace.thread()
    thread.run("before", 100)
    thread.run(named("<untraced>"), 800, calls=0)
    thread.run("after", 100)
    viewer = Viewer(browser, export_page(tmp_path, trace.save(tmp_path / "a.pvp")), "range=50,950")

    assert viewer.read()["total"] == 100
    assert "Tracing was paused" in viewer.text("#timeline")


def test_the_address_holds_the_view(browser, shop, shop_page):
    for selector in ("#cpu-clock", "#inverted", ".thread button", "#function-rows .function"):
        browser.click(selector)
    shop.click_frame(1, 0.1)
    browser.press("/", "r, &=#")
    before, fragment = shop.read(), browser.driver.current_url.partition("#")[2]
    reopened = Viewer(browser, shop_page, fragment)

    assert before["cursor"] == ["escape", 550 * US]
    assert reopened.read() == before
    assert browser.find("#search").get_property("value") == "r, &=#"


def test_nonsense_in_the_address_is_ignored(browser, shop_page):
    nonsense = "clock=x&threads=9,-1,a&states=no&range=5,2&window=z&zoom=99&func=1e9&sort=x&theme=%"
    plain = Viewer(browser, shop_page, is_on_wall=False).read()

    assert Viewer(browser, shop_page, nonsense).read() == plain


def test_the_theme_follows_the_system_until_it_is_switched(browser, shop, shop_page):
    light = shop.frame_colour(1, 0.9)
    browser.prefer("dark")
    viewer = Viewer(browser, shop_page)
    assert sum(viewer.frame_colour(1, 0.9)) < sum(light)
    assert sum(viewer.colour("page")) < sum(viewer.colour("text"))

    browser.click("#theme")
    assert viewer.frame_colour(1, 0.9) == light
    assert sum(viewer.colour("page")) > sum(viewer.colour("text"))


def test_many_threads_and_functions_come_a_few_at_a_time(browser, crowded_page):
    viewer = Viewer(browser, crowded_page)
    assert browser.texts(".thread .name") == [f"pool-{n}" for n in range(300, 294, -1)]
    assert browser.texts("#timeline-labels bdi")[0] == "pid 1000 · pool-300"
    assert browser.texts("#timeline-labels bdi")[-1] == "293 more threads"
    assert len(viewer.function_names()) == 25
    assert "too narrow to draw" in viewer.hover_frame(1, 0.99)

    browser.click("#functions .more")
    assert len(viewer.function_names()) == 225

    browser.find("#thread-finder").send_keys("pid 1000")
    browser.click("#thread-list [data-key=all]")
    assert viewer.read()["total"] == sum(4 * n * US for n in range(3, 301, 3))


def test_a_deep_stack_scrolls_to_the_cursor(browser, tmp_path):
    trace = Trace()
    thread = trace.thread()
    for depth in range(1024):
        thread.enter(named(f"level {depth}", "BUILTIN"))
    thread.spend(US, "SLEEP")
    viewer = Viewer(browser, export_page(tmp_path, trace.save(tmp_path / "a.pvp")), "search=1023")
    browser.press("/", Keys.ENTER)
    height_px = browser.find("#flame-canvas").size["height"]

    assert viewer.cursor() == ("level 1023", US)
    assert viewer.pixel("#flame-canvas", 0.9, height_px - 25) == viewer.colour("found")


def test_search_finds_what_the_page_prints(browser, tmp_path):
    trace = Trace()
    thread = trace.thread()
    thread.run(Line(Function("near", "/src/mt.py", 4), 7), US)
    thread.run(Line(Function("far", "/src/mt.py", 41), 45), US)
    page = export_page(tmp_path, trace.save(tmp_path / "a.pvp", kind="SAMPLED"))
    viewer = Viewer(browser, page)
    expected = {"mt.py:4": ["near"], "mt.py:45": ["far"], "far ": ["far"], "src": []}
    expected |= {"/src/mt.py": ["near", "far"], "/src/mt.py:41": ["far"], "mt.py:near:7": ["near"]}

    for query, names in expected.items():
        browser.press("/", query)
        assert viewer.function_names() == names, query
        browser.press(Keys.ESCAPE)


def test_a_pid_is_found_whole(browser, tmp_path):
    trace = Trace()
    for pid in (41, 410):
        trace.process(pid).run("work", pid * US)
    viewer = Viewer(browser, export_page(tmp_path, trace.save(tmp_path / "a.pvp")))
    browser.find("#thread-finder").send_keys("pid 41 ")

    assert viewer.ranking("thread") == [("MainThread", 41 * US)]


def test_back_keeps_the_search_and_the_theme(browser, shop):
    shop.click_frame(2, 0.7)
    browser.click("#theme")
    browser.press("/", "render")
    dark = shop.colour("page")
    browser.driver.back()
    browser.wait_until("document.querySelector('#flame-cursor .name').textContent === 'all'")

    assert (shop.function_names(), shop.colour("page")) == (["render"], dark)
    assert sum(dark) < sum(shop.colour("text"))


def test_enter_finds_a_caller_in_the_inverted_graph(browser, shop):
    browser.press("i", "/", "query", Keys.ENTER)

    assert shop.cursor() == ("query", 250 * US)

    browser.press(Keys.ENTER)
    assert shop.cursor() == ("query", 50 * US)


def test_inverting_keeps_the_zoom(browser, shop):
    shop.click_frame(2, 0.7)
    browser.press("i")
    assert shop.cursor() == ("all", 300 * US)
    assert "under query" in shop.text("#flame-tags")

    browser.press("i")
    assert shop.cursor() == ("query", 300 * US)

    browser.press("i")
    shop.click_frame(1, 0.95)
    browser.press("i")
    assert shop.cursor() == ("escape", 50 * US)
