"""What the overview, the nodes, the timeline and the usage say of a known cluster."""

import os
import sys

from browser import Browser, run, until

RUNNING, PROMISED = sys.argv[1:3]


def edges_of(browser, job):
    source = "const box = document.querySelector(arguments[0]).getBoundingClientRect();"
    return browser.script(source + "return [box.left, box.right]", f".bar[href$='{job}']")


def packed(browser, *needs):
    source = """const [needs, done] = arguments;
        import('/ui/files/lib/packing.js').then(({ pack }) => done(pack(needs)));"""
    needs = [dict(zip(("from", "to", "height"), need, strict=True)) for need in needs]
    bars = browser.driver.execute_async_script(source, needs)
    return [[(piece["top"], piece["height"]) for piece in pieces] for pieces in bars]


with Browser() as browser:
    browser.sign_in()
    browser.see(".tile", "GPUs allocated", "25%", "2 of 8", "80% busy")
    browser.see(".tile", "Nodes in service", "2 bad GPUs")
    browser.see("tr", "Resources", "1")
    browser.see(".legend", "GPUs 25%")

    browser.go("nodes")
    browser.see(".node", "g1", "Mixed")
    until(lambda: browser.texts(".gpu.held") == ["user1 80%"] * 2, "the GPUs' owner and use")
    assert browser.texts(".gpu.faulty") == ["faulty #3"] * 2
    browser.go("nodes?q=user1")
    until(lambda: browser.texts(".node strong") == ["g1"], "the user's node alone")
    browser.click(".node strong", "g1")
    browser.see("tr", "user1", RUNNING, "80%", "1 GiB", "Healthy")
    browser.see("tr", "Nobody", "Faulty")
    browser.see(".facts", "Xid 79")

    browser.go("timeline")
    browser.see(".bar:not(.promised)", "holder", "user1")
    browser.see(".bar.promised", "next", "user2")
    browser.see(".reserved", "repairs")
    assert abs(edges_of(browser, RUNNING)[1] - edges_of(browser, PROMISED)[0]) < 3
    # Room that opens above and beneath a job is used as it is, and the others keep their heights.
    bars = packed(browser, (0, 1, 0.25), (0, 9, 0.5), (0, 1, 0.25), (1, 9, 0.5))
    assert bars == [[(0, 0.25)], [(0.25, 0.5)], [(0.75, 0.25)], [(0, 0.25), (0.75, 0.25)]], bars
    browser.click(".bar.promised", "next")
    browser.see(".why", "is waiting")

    browser.go("usage")
    browser.see("tr", "physics", "30", "100% of")
    browser.see("tr", "biology", "10", "0% of")
    browser.see(".split", "GPU time", "physics 100%")

    # The page says so when it is cut off, keeps what it has, and recovers.
    browser.go("overview")
    browser.see(".tile", "Running jobs 1")
    run("kill", "-KILL", os.environ["CONTROLLER"])
    browser.see(".outage", "out of date")
    browser.see(".tile", "Running jobs 1")
    run("drover", "up", "--dir", os.environ["CLUSTER"], "--config", os.environ["SLURM_CONF"])
    run("scancel", RUNNING, PROMISED)
    browser.see(".tile", "Running jobs 0")
    until(lambda: not browser.texts(".outage"), "the warning to go")
