"""Headless Chromium on the dashboard, and the cluster's commands."""

import os
import shutil
import subprocess
import time

from selenium import webdriver
from selenium.common.exceptions import (
    ElementClickInterceptedException,
    ElementNotInteractableException,
    NoSuchElementException,
    StaleElementReferenceException,
)
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By

PATIENCE_SECONDS = 100
# The page is drawn again every second, also between finding an element and using it.
REDRAWN = (
    ElementClickInterceptedException,
    ElementNotInteractableException,
    NoSuchElementException,
    StaleElementReferenceException,
)


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def submit(*options):
    return run("sbatch", "--parsable", *options)


def state_of(job):
    return run("squeue", "-h", "-t", "all", "-j", job, "-o", "%T %r")


def until(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            if outcome := condition():
                return outcome
        except REDRAWN:
            pass
        time.sleep(0.1)
    raise AssertionError(f"gave up waiting for {what}")


class Browser:
    def __init__(self, width=1440, height=900):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        flags = [
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--disable-dev-shm-usage",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"--user-data-dir={os.environ['TOP']}/browser-{os.getpid()}",
        ]
        for flag in flags + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        service = Service(shutil.which("chromedriver"))
        self.driver = webdriver.Chrome(service=service, options=options)
        self.driver.set_script_timeout(PATIENCE_SECONDS)
        self.resize(width, height)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        try:
            # The browser also logs each answer that is a refusal, which is no fault of the page's.
            log = [line for line in self.driver.get_log("browser") if line["source"] != "network"]
            if failure:
                print(f"--- {self.driver.current_url}\n{self.text('body')[:3000]}\n{log}")
            else:
                assert not log, log
        finally:
            self.driver.quit()

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def prefer(self, theme):
        features = [{"name": "prefers-color-scheme", "value": theme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def sign_in(self):
        self.driver.get(os.environ["LINK"])
        self.see("h1", "Overview")

    def go(self, page):
        self.driver.get(f"{os.environ['ADDRESS']}#/{page}")

    def script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def count(self, selector):
        return self.script("return document.querySelectorAll(arguments[0]).length", selector)

    def texts(self, selector):
        source = "return [...document.querySelectorAll(arguments[0])].map((e) => e.innerText)"
        return [" ".join(text.split()) for text in self.script(source, selector)]

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def see(self, selector, *words):
        """Waits for one such element to have all these words."""
        until(
            lambda: any(all(word in text for word in words) for text in self.texts(selector)),
            f"{words} in {selector}",
        )

    def click(self, selector, word):
        def clicked():
            for element in self.driver.find_elements(By.CSS_SELECTOR, selector):
                if word in element.text:
                    element.click()
                    return True
            return False

        until(clicked, f"{word} in {selector}")

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()
