"""Signing in, watching a job from its submission to its end, cancelling one, and odd names."""

import os
import subprocess
from pathlib import Path

from browser import Browser, run, state_of, submit, until

MARKUP = "<img src=x onerror=alert(1)>"


def sign_in(browser):
    browser.go("overview")
    browser.see("h1", "Sign in to Drover")
    browser.driver.get(os.environ["LINK"][:-6] + "forged")
    browser.see(".problem", "not for this cluster")
    browser.sign_in()
    browser.see(".who", os.environ["USER"])
    assert "sign-in" not in browser.driver.current_url
    assert browser.script("return document.cookie") == ""
    browser.driver.refresh()
    browser.see(".tile", "Nodes in service", "4 of 4")


def watch_a_job(browser):
    browser.go("queue")
    browser.see(".sheet", "No job matches")
    script = """printf '\\033[31mfirst é\\033[0m\\n 1%%\\r99%%\\n'; echo complaint >&2
        until [ -e more ]; do sleep 0.1; done; echo second
        until [ -e end ]; do sleep 0.1; done; echo last"""
    job = submit("--hold", "-J", "watched", "-e", "errors", "--wrap", script)
    browser.see(".job-row", job, "watched", "Pending", "JobHeldUser")
    run("scontrol", "release", job)
    browser.see(".job-row", job, "Running", "c1")

    browser.click(".job-row .name", "watched")
    browser.see(".why", f"Job {job}", "running")
    until(lambda: browser.text(".screen") == "first é 99%", "the first output")
    browser.see(".tile", "CPU efficiency", "%")
    Path("more").touch()
    until(lambda: browser.text(".screen") == "first é 99% second", "more output")
    Path("end").touch()
    browser.see(".heading .pill", "Completed")
    until(lambda: browser.text(".screen") == "first é 99% second last", "the last output")
    browser.see("tr", "batch", "Completed", "0:0")
    browser.click("button", "Errors")
    browser.see(".screen", "complaint")
    browser.go("queue?phases=ended")
    browser.see(".job-row", job, "Completed")


def watch_srun(browser):
    script = "echo from srun; until [ -e srun-end ]; do sleep 0.1; done"
    with subprocess.Popen(["srun", "-J", "attended", "sh", "-c", script], stdout=subprocess.PIPE):
        try:
            browser.go("queue")
            browser.click(".job-row .name", "attended")
            browser.see(".screen", "from srun")
        finally:
            Path("srun-end").touch()


def hold_and_cancel(browser):
    running = submit("-N2", "--exclusive", "--wrap", "sleep 600")
    until(lambda: state_of(running).startswith("RUNNING"), "the nodes to be taken")
    array = submit("--array=1-5", "--wrap", "true")
    browser.go("queue")
    browser.see(".segments", "Waiting5")
    browser.go(f"jobs/{array}")
    browser.see(".why", "waiting")
    browser.click(".actions button", "Hold")
    until(lambda: "JobHeld" in state_of(array), "the hold")
    browser.see(".actions button", "Release")

    browser.go(f"jobs/{running}")
    browser.see(".heading", running, "Running")
    browser.click(".actions button", "Cancel")
    browser.click("dialog button", "Keep it")
    until(lambda: not browser.texts("dialog"), "the question to close")
    assert state_of(running).startswith("RUNNING")
    browser.click(".actions button", "Cancel")
    browser.click("dialog button", "Cancel the job")
    browser.see(".heading .pill", "Cancelled")
    until(lambda: state_of(running).startswith("CANCELLED"), "the job to be gone")

    browser.go(f"jobs/{array}")
    browser.click(".actions button", "Release")
    browser.go(f"jobs/{array}_2")
    browser.see(".heading", f"{array}_2", "Completed")


def show_markup_as_text(browser):
    script = f"echo '{MARKUP}<script>alert(2)</script>'; sleep 600"
    job = submit("-w", "c1", "-J", MARKUP, "--comment", f"<b>{MARKUP}</b>", "--wrap", script)
    run("scontrol", "update", "NodeName=c2", "State=DRAIN", f"Reason={MARKUP}")
    for page, selector, text in [
        ("queue", ".job-row .name", MARKUP),
        ("nodes", ".reason", MARKUP),
        ("nodes/c1", "td", MARKUP),
        ("nodes/c2", ".why", MARKUP),
        (f"jobs/{job}", "h1", MARKUP),
        (f"jobs/{job}", "dd", f"<b>{MARKUP}</b>"),
        (f"jobs/{job}", ".screen", f"{MARKUP}<script>alert(2)</script>"),
    ]:
        browser.go(page)
        browser.see(selector, text)
        assert not browser.texts("main img, main script")
    # An alert would also have failed the driver's next command.
    loaded = browser.script("return performance.getEntriesByType('resource').map((e) => e.name)")
    assert all(name.startswith(os.environ["ADDRESS"] + "ui/") for name in loaded), loaded


def sign_out(browser):
    browser.go("jobs/999")
    browser.see("main", "There is no job 999")
    browser.click("[aria-label='Sign out']", "")
    browser.see("h1", "Sign in to Drover")


with Browser() as chromium:
    for part in (sign_in, watch_a_job, watch_srun, hold_and_cancel, show_markup_as_text, sign_out):
        part(chromium)
