"""screenshots.py FOLDER RUNNING_JOB WAITING_JOB: the browser's part of screenshots.sh."""

import sys

from browser import Browser, until

FOLDER, RUNNING, WAITING = sys.argv[1:4]
PAGES = {
    "overview": ("overview", ".plot .line"),
    "nodes": ("nodes", ".gpu"),
    "node": ("nodes/gpu04", ".summary"),
    "queue": ("queue", ".job-row .pill"),
    "timeline": ("timeline", ".bar"),
    "running": (f"jobs/{RUNNING}", ".screen"),
    "waiting": (f"jobs/{WAITING}", ".summary"),
    "usage": ("usage", ".branch"),
}

with Browser(1440, 860) as browser:
    browser.sign_in()
    for name, (page, sign) in PAGES.items():
        browser.go(page)
        until(lambda sign=sign: browser.count(sign), name)
        until(lambda: not browser.count(".loading"), "the rest of the page")
        for theme in ("light", "dark"):
            browser.prefer(theme)
            until(lambda theme=theme: browser.count(f"[data-theme={theme}]"), theme)
            browser.driver.save_screenshot(f"{FOLDER}/{name}-{theme}.png")
