"""keyboard.py JOBS: a long queue and the other pages, with no pointer."""

import sys

from browser import Browser, state_of, submit, until
from selenium.webdriver.common.keys import Keys

SELECTED = ".job-row[aria-selected=true]"
FILLERS = int(sys.argv[1])


def focused(browser):
    return browser.script("return document.activeElement.innerText")


def tab_to(browser, selector):
    for _ in range(30):
        browser.press(Keys.TAB)
        if browser.script("return document.activeElement.matches(arguments[0])", selector):
            return
    raise AssertionError(f"Tab does not reach {selector}")


def move_through_the_queue(browser, last):
    browser.press("3")
    browser.see(".heading", f"{FILLERS + 1:,} lines")
    tab_to(browser, ".long-list")
    browser.press(Keys.DOWN, Keys.DOWN, Keys.UP)
    browser.see(SELECTED, "filler", "+1")
    browser.press(Keys.END)
    browser.see(SELECTED, last, "needle")
    in_view = "return document.querySelector(arguments[0]).getBoundingClientRect().bottom"
    assert 0 < browser.script(in_view, SELECTED) <= browser.script("return innerHeight")
    assert len(browser.texts(".job-row")) < 50
    browser.press(Keys.HOME)
    browser.see(SELECTED, "filler", "+0")


def scroll_from_the_middle(browser):
    """Also prints how smooth that was, which depends too much on the host to be asserted."""
    browser.driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
    frames = browser.driver.execute_async_script("""
        const [done] = arguments, list = document.querySelector('.long-list'), times = [];
        list.scrollTop = list.scrollHeight / 2;
        requestAnimationFrame(function step(time) {
            list.scrollTop += 100;
            if (times.push(time) <= 120) requestAnimationFrame(step);
            else done(times.slice(1).map((each, i) => each - times[i]).sort((a, b) => a - b));
        });""")
    metrics = browser.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    busy = next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")
    print(
        f"scrolling {FILLERS} jobs: median frame {frames[60]:.0f} ms, worst {frames[-1]:.0f} ms,",
        f"the page's processor time a frame {1000 * busy / len(frames):.1f} ms",
    )
    row = FILLERS // 2 + 340
    browser.see(f"#row-{row}", "filler", f"+{row % 100} ")


def find_and_cancel(browser, job):
    browser.press("/", "needle")
    until(lambda: len(browser.texts(".long-list .job-row")) == 1, "one job")
    browser.press(Keys.ENTER, Keys.ENTER)
    browser.see(".heading", job, "Hold")
    browser.press("h")
    browser.see(".actions", "Release")
    assert "JobHeld" in state_of(job)
    for keys in ([Keys.ESCAPE], [Keys.TAB, Keys.ENTER]):
        assert state_of(job).startswith("PENDING")
        browser.press("c")
        browser.see("dialog", f"Cancel job {job}?")
        browser.press(*keys)
        until(lambda: not browser.texts("dialog"), "the question to close")
    browser.see(".heading .pill", "Cancelled")


def move_among_nodes(browser):
    browser.press("2")
    browser.see(".node", "c2")
    tab_to(browser, ".node")
    assert focused(browser).startswith("g1")
    browser.press(Keys.DOWN, Keys.RIGHT)
    assert focused(browser).startswith("c2")
    browser.press(Keys.ENTER)
    browser.see("h1", "c2")


def use_the_rest(browser):
    for key, title in (("4", "Timeline"), ("5", "Usage"), ("1", "Overview")):
        browser.press(key)
        browser.see("h1", title)
    browser.see(".legend", "Waiting", f"{FILLERS:,}")
    tab_to(browser, ".plot")
    browser.press(Keys.HOME)
    browser.see(".legend", "Running 0 Waiting 0")

    colour = "return getComputedStyle(document.body).backgroundColor"
    light = browser.script(colour)
    browser.press("t")
    until(lambda: browser.script(colour) != light, "the other theme")
    browser.press("?")
    browser.see("dialog", "Keyboard")


with Browser() as chromium:
    needle = submit("-J", "needle", "--begin=now+1day", "--nice=10000", "--wrap", "true")
    chromium.sign_in()
    move_through_the_queue(chromium, needle)
    scroll_from_the_middle(chromium)
    find_and_cancel(chromium, needle)
    move_among_nodes(chromium)
    use_the_rest(chromium)
