"""Drives headless Chromium through the monitor that `monitor.rs` has set up.

usage: browser.py CHROMIUM PORT
"""

import sys

from playwright.sync_api import expect, sync_playwright

OFFLINE = ["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=sys.argv[1], args=OFFLINE).new_page()
    complaints: list[str] = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("dialog", lambda dialog: complaints.append(f"a script ran: {dialog.message}"))

    def open_run(agent: str) -> None:
        page.goto(f"http://127.0.0.1:{sys.argv[2]}/ui")
        page.locator("section", has_text=agent).get_by_role("link", name="Open the run").click()

    open_run("billing")
    page.get_by_role("link", name="Results, worst first").click()
    page.locator("article a").first.press("Enter")
    expect(page.locator("article:target")).to_contain_text("R$ 9,99 <img src=x onerror=alert(1)>")
    expect(page.locator("article:target .badge.bad", has_text="Hallucination")).to_contain_text("1.00")

    page.set_viewport_size({"width": 390, "height": 500})
    open_run("slow")
    before = page.locator("progress").get_attribute("value") or ""
    page.get_by_role("region", name="Latest events").focus()
    place = page.get_by_role("region", name="Latest events").bounding_box()
    expect(page.locator("progress")).not_to_have_attribute("value", before, timeout=60_000)
    expect(page.get_by_role("region", name="Latest events")).to_be_focused()
    after = page.get_by_role("region", name="Latest events").bounding_box()
    assert place and after and abs(place["y"] - after["y"]) < 2, (place, after)
    assert not complaints, complaints
