"""The console in a real, headless browser."""
import contextlib
import os
import shutil

from selenium import webdriver
from selenium.common.exceptions import (ElementNotInteractableException,
                                        StaleElementReferenceException)
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from stack.process import ROOT, wait_for

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--lang=en-US",
         "--disable-dev-shm-usage", "--window-size=1280,1000"]
GECKODRIVER = ROOT / ".tools/geckodriver/bin/geckodriver"
ENVIRONMENT = {**os.environ, "TZ": "Europe/Berlin"}


class Browser:
    """Chromium."""

    def __init__(self, url, folder):
        self.url = url
        self.folder = folder
        self.downloads = folder / "downloads"
        self.driver = self.launch()

    def launch(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.accept_insecure_certs = True
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.add_experimental_option(
            "prefs", {"download.default_directory": str(self.downloads)})
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        return webdriver.Chrome(options=options, service=webdriver.chrome.service.Service(
            shutil.which("chromedriver"), env=ENVIRONMENT))

    def open(self, page=""):
        self.driver.get(f"{self.url}/#/{page}")

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def find(self, selector):
        return wait_for(lambda: self.all(selector), selector)[0]

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)", selector)]

    def text(self, selector="body"):
        return ",".join(self.texts(selector))

    def wait_until(self, condition):
        """An element that the page has drawn anew meanwhile is only another try."""
        def holds():
            with contextlib.suppress(StaleElementReferenceException,
                                     ElementNotInteractableException):
                return condition()

        try:
            return wait_for(holds, "the page")
        except TimeoutError as error:
            raise AssertionError(f"it shows:\n{self.text()}\n{self.complaints()}") from error

    def wait_for_text(self, text, selector="body"):
        self.wait_until(lambda: text in self.text(selector))

    def wait_for_texts(self, texts, selector):
        self.wait_until(lambda: self.texts(selector) == texts)

    def click(self, label, within="body"):
        self.wait_until(lambda: any(
            element.click() or True for element in self.driver.execute_script(
                """return [...document.querySelectorAll(`${arguments[0]} :is(a, button:enabled)`)]
                   .filter(e => [e.innerText, e.ariaLabel].includes(arguments[1]))""",
                within, label)))

    def type(self, within="form", **fields):
        for name, text in fields.items():
            field = self.find(f"{within} [name={name}]")
            if field.tag_name == "select":
                Select(field).select_by_value(text)
            else:
                field.send_keys(Keys.CONTROL, "a")
                field.send_keys(text or Keys.DELETE)
        return field

    def type_time(self, name, time, within="body"):
        day, clock = time.strftime("%m%d%Y %I%M%S%p").split()
        self.find(f"{within} [name={name}]").send_keys(day, Keys.TAB, clock)

    def submit(self, **fields):
        """Types into the open form, and ends with the Enter key."""
        self.type(**fields).send_keys(Keys.ENTER)

    def wait_for_dialog_to_close(self):
        self.wait_until(lambda: not self.all("dialog"))

    def download(self, name):
        return wait_for(lambda: [path.read_bytes() for path in self.downloads.glob(name)
                                 if path.stat().st_size], name)[0]

    def log_in(self, user, password, page=""):
        self.open(page)
        self.submit(user=user, password=password)
        self.find("nav")

    def point_at(self, selector, pointer="mouse"):
        element = self.find(selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        actions = ActionChains(self.driver)
        actions.w3c_actions = ActionBuilder(self.driver, PointerInput(pointer, pointer))
        return actions.move_to_element(element)

    def drag(self, selector, pixels, pointer="mouse"):
        self.point_at(selector, pointer).click_and_hold().move_by_offset(pixels, 0).release() \
            .perform()

    def complaints(self):
        """What the browser has logged, apart from requests that were refused."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["source"] != "network"]

    def close(self):
        self.driver.quit()


class Firefox(Browser):
    def launch(self):
        options = webdriver.FirefoxOptions()
        options.binary_location = shutil.which("firefox-esr")
        for flag in ("-headless", "--width=1280", "--height=1000"):
            options.add_argument(flag)
        # A proxy that is not there keeps it from calling home.
        for name, value in {"browser.download.folderList": 2,
                            "browser.download.dir": str(self.downloads),
                            "browser.download.alwaysOpenPanel": False, "network.proxy.type": 1,
                            "network.proxy.http": "127.0.0.1", "network.proxy.http_port": 1,
                            "network.proxy.ssl": "127.0.0.1", "network.proxy.ssl_port": 1}.items():
            options.set_preference(name, value)
        return webdriver.Firefox(options=options, service=webdriver.firefox.service.Service(
            str(GECKODRIVER), env=ENVIRONMENT,
            log_path=str(self.folder / "firefox.log")))

    def complaints(self):
        return [line for line in (self.folder / "firefox.log").read_text().splitlines()
                if line.startswith(f"JavaScript error: {self.url}")]
