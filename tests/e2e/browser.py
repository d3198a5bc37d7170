"""Drives headless Chromium through the monitor that `monitor.rs` has set up.

usage: browser.py CHROMIUM PORT EVALUATOR

It runs in the folder, and with the variables, that the evaluator needs.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import Locator, Page, Route, expect, sync_playwright

OFFLINE = ["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
CHROMIUM, PORT, EVALUATOR = sys.argv[1:]
OVERVIEW = f"http://127.0.0.1:{PORT}/ui"
PHONE_WIDTH = 360
expect.set_options(timeout=60_000)


def open_run(page: Page, agent: str) -> None:
    page.goto(OVERVIEW)
    page.locator(f"#agent-{agent}").get_by_role("link", name="Open the run").click()


def assert_in_view(element: Locator) -> None:
    box = element.bounding_box()
    assert box and box["x"] >= 0 and box["x"] + box["width"] <= PHONE_WIDTH, (element, box)
    assert element.evaluate("it => it.scrollWidth <= it.clientWidth + 1"), element


def find_a_bad_turn(page: Page) -> None:
    open_run(page, "billing")
    page.get_by_role("link", name="Results, worst first").click()
    page.locator("article a").first.press("Enter")
    expect(page.locator("article:target")).to_contain_text("R$ 9,99 <img src=x onerror=alert(1)>")
    expect(page.locator("article:target .badge.bad", has_text="Hallucination")).to_contain_text("1.00")

    page.goto(OVERVIEW)
    page.get_by_role("searchbox").fill('bad"<b>')
    page.get_by_role("searchbox").press("Enter")
    expect(page.locator("article:target")).to_contain_text("R$ 9,99")


def see_progress_move(page: Page) -> None:
    open_run(page, "slow")
    before = page.locator("progress").get_attribute("value") or ""
    events = page.get_by_role("region", name="Latest events")
    events.focus()
    place = events.bounding_box()
    expect(page.locator("progress")).not_to_have_attribute("value", before)
    expect(events).to_be_focused()
    after = events.bounding_box()
    assert place and after and abs(place["y"] - after["y"]) < 2, (place, after)


def read_tables_on_a_phone(page: Page) -> None:
    page.goto(f"{OVERVIEW}/runs")
    assert_in_view(page.locator("tbody .badge").first)
    page.goto(f"{OVERVIEW}/agents/billing")
    page.get_by_role("region", name="By intent").evaluate("it => it.scrollTo(1000, 0)")
    assert_in_view(page.locator(".split td").first)


def run_a_selected_command(page: Page) -> None:
    """Its failure must then clear, on the run's page and on the overview."""
    overview = page.context.new_page()
    overview.goto(OVERVIEW)
    expect(overview.locator("#agent-broken")).to_contain_text("has failed")

    page.bring_to_front()
    open_run(page, "broken")
    command = page.locator(".command pre")
    assert_in_view(command)
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == command.text_content()

    command.select_text()
    path = {"PATH": str(Path(EVALUATOR).parent)}
    subprocess.run(shlex.split(copied), env=os.environ | path, check=True, capture_output=True)
    expect(page.locator("main header .badge").first).to_contain_text("Delivered")
    expect(page.locator("main")).not_to_contain_text("has failed")
    overview.bring_to_front()
    expect(overview.locator("#agent-broken")).not_to_contain_text("has failed")
    overview.close()


def see_the_monitor_hang(page: Page) -> None:
    page.goto(OVERVIEW)
    expect(page.get_by_text("Updates every 5 seconds")).to_be_visible()
    unanswered: list[Route] = []
    page.route(OVERVIEW, lambda route: unanswered.append(route))
    expect(page.get_by_role("alert")).to_contain_text("not answering")
    expect(page.get_by_text("Updates every 5 seconds")).to_be_hidden()
    page.unroute(OVERVIEW)
    expect(page.get_by_text("Updates every 5 seconds")).to_be_visible()


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
    tab = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
    complaints: list[str] = []
    tab.on("console", lambda message: complaints.append(message.text))
    tab.on("pageerror", lambda error: complaints.append(error.message))
    tab.on("dialog", lambda dialog: complaints.append(f"a script ran: {dialog.message}"))

    find_a_bad_turn(tab)
    tab.set_viewport_size({"width": PHONE_WIDTH, "height": 500})
    see_progress_move(tab)
    read_tables_on_a_phone(tab)
    run_a_selected_command(tab)
    see_the_monitor_hang(tab)
    assert not complaints, complaints
