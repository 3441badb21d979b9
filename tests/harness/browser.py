"""One headless Chromium for all tests. An error on a page, or use of the network, fails a test."""

import json
import os
import shutil
from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from .environment import TIMEOUT_S, require

FLAGS = [
    "--headless",
    "--disable-gpu",
    # speedscope needs WebGL, which then has to be drawn in software.
    "--enable-unsafe-swiftshader",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--disable-smooth-scrolling",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

# Ends when the expression is true, now or after a change to the document, and that is drawn.
WAIT_SCRIPT = """
    const done = () => requestAnimationFrame(() => setTimeout(arguments[0]));
    const check = () => { if (%s) { observer.disconnect(); done(); } };
    const observer = new MutationObserver(check);
    observer.observe(document, { subtree: true, childList: true, attributes: true });
    check();
"""


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def reset(self):
        self.resize(1440, 1000)
        self.prefer("light")

    def open(self, url):
        """Loads it anew, even if only its fragment differs from that of the open page."""
        if self.driver.current_url.partition("#")[0] == url.partition("#")[0]:
            self.driver.get("about:blank")
        self.driver.get(url)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def wait_until(self, expression):
        self.driver.execute_async_script(WAIT_SCRIPT % expression)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.run(script, selector)

    def mouse(self, event, x, y, modifiers=0):
        """At a point of the window. Selenium's own moves take a quarter of a second each."""
        is_move = event == "mouseMoved"
        details = {"type": event, "x": x, "y": y, "modifiers": modifiers}
        buttons = {} if is_move else {"button": "left", "clickCount": 1}
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {**details, **buttons})

    def hover(self, x, y):
        self.mouse("mouseMoved", x, y)

    def drag(self, start, end):
        self.mouse("mousePressed", *start)
        self.mouse("mouseMoved", *end)
        self.mouse("mouseReleased", *end)

    def point_in(self, selector, across=0.5, down_px=None):
        """Scrolls to the element, and returns the point at this share of its width."""
        script = """
            const element = document.querySelector(arguments[0]);
            element.scrollIntoView({ block: "nearest", inline: "nearest" });
            return element.getBoundingClientRect().toJSON();
        """
        box = self.run(script, selector)
        down_px = box["height"] / 2 if down_px is None else down_px
        return box["left"] + across * box["width"], box["top"] + down_px

    def click(self, selector, *where, shift=False):
        point = self.point_in(selector, *where)
        for event in ("mousePressed", "mouseReleased"):
            self.mouse(event, *point, modifiers=8 if shift else 0)

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def take_errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def take_requests(self):
        """Those for anything but a file, or what is in the page itself."""
        events = (json.loads(e["message"])["message"] for e in self.driver.get_log("performance"))
        sent = (event for event in events if event["method"] == "Network.requestWillBeSent")
        urls = (event["params"]["request"]["url"] for event in sent)
        return [url for url in urls if not url.startswith(("file:", "data:", "blob:", "chrome:"))]


@contextmanager
def start_browser():
    chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    require(chromium and chromedriver, "chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    # It refuses to start as root otherwise.
    for flag in [*FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE", "performance": "INFO"})
    options.add_experimental_option("perfLoggingPrefs", {"enablePage": False})

    with webdriver.Chrome(service=Service(chromedriver), options=options) as driver:
        driver.set_script_timeout(TIMEOUT_S)
        driver.set_page_load_timeout(TIMEOUT_S)
        browser = Browser(driver)
        browser.reset()
        yield browser
