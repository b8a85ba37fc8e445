"""The console in a real, headless Chromium."""
import os
import shutil

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from stack.process import wait_for

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--lang=en-US",
         "--disable-dev-shm-usage", "--window-size=1280,1000"]


class Browser:
    def __init__(self, url, folder):
        self.url = url
        self.downloads = folder / "downloads"
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.add_experimental_option(
            "prefs", {"download.default_directory": str(self.downloads)})
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(
            service=Service(shutil.which("chromedriver")), options=options)

    def open(self, page=""):
        self.driver.get(f"{self.url}/#/{page}")

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def find(self, selector):
        return wait_for(lambda: self.all(selector), selector)[0]

    def text(self, selector="body"):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText).join()",
            selector)

    def wait_for_text(self, text, selector="body"):
        try:
            wait_for(lambda: text in self.text(selector), text)
        except TimeoutError as error:
            raise AssertionError(f"no {text!r} in:\n{self.text()}\n{self.complaints()}") from error

    def click(self, label, within="body"):
        def clicked():
            try:
                return any(element.click() or True
                           for element in self.all(f"{within} :is(a, button)")
                           if label in (element.text, element.get_attribute("aria-label")))
            except StaleElementReferenceException:
                return False

        wait_for(clicked, f"a control named {label}")

    def submit(self, **fields):
        """Types into the open form, and ends with the Enter key."""
        for name, text in fields.items():
            field = self.find(f"form [name={name}]")
            field.clear()
            field.send_keys(text)
        field.send_keys(Keys.ENTER)

    def log_in(self, user, password, page=""):
        self.open(page)
        self.submit(user=user, password=password)
        self.find("nav")

    def drag(self, selector, pixels):
        ActionChains(self.driver).click_and_hold(self.find(selector)) \
            .move_by_offset(pixels, 0).release().perform()

    def complaints(self):
        """What the browser has logged, apart from requests that were refused."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["source"] != "network"]

    def close(self):
        self.driver.quit()
