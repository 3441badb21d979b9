"""Firefox in Chromium's place. Its driver has no log, so this sees only a loaded page's errors."""

from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.firefox.service import Service

from .browser import Browser
from .environment import DEPS, TIMEOUT_S, require

FOLDER = DEPS / "firefox" / "bin"
PREFERENCES = {
    "general.smoothScroll": False,
    "ui.systemUsesDarkTheme": 0,
    # It asks its makers for updates and lists otherwise.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
}


class Firefox(Browser):
    def resize(self, width, height):
        edges = self.run("return [outerWidth - innerWidth, outerHeight - innerHeight]")
        self.driver.set_window_size(width + edges[0], height + edges[1])

    def reset(self):
        self.resize(1440, 1000)

    def open(self, url):
        # From one file with a fragment to another, the driver may not wait for the load.
        self.driver.get("about:blank")
        self.driver.get(url)
        self.run("window.errors = []; addEventListener('error', (e) => errors.push(e.message))")

    def mouse(self, event, x, y, modifiers=0):
        actions = ActionBuilder(self.driver, duration=0)
        actions.pointer_action.move_to_location(round(x), round(y))
        if modifiers:
            webdriver.ActionChains(self.driver).key_down(Keys.SHIFT).perform()
        if event == "mousePressed":
            actions.pointer_action.pointer_down()
        if event == "mouseReleased":
            actions.pointer_action.pointer_up()
        actions.perform()
        if modifiers:
            webdriver.ActionChains(self.driver).key_up(Keys.SHIFT).perform()

    def take_errors(self):
        return self.run("return window.errors?.splice(0) ?? []")

    def take_requests(self):
        return self.run("return performance.getEntriesByType('resource').map(({ name }) => name)")


@contextmanager
def start_firefox():
    require(FOLDER.exists(), "Firefox; scripts/test-ports fetches it")
    options = webdriver.FirefoxOptions()
    options.binary_location = str(FOLDER / "FirefoxApp" / "firefox")
    options.add_argument("-headless")
    for name, value in PREFERENCES.items():
        options.set_preference(name, value)

    service = Service(str(FOLDER / "geckodriver"), log_path="/dev/null")
    with webdriver.Firefox(service=service, options=options) as driver:
        driver.set_script_timeout(TIMEOUT_S)
        browser = Firefox(driver)
        browser.reset()
        yield browser
