"""Drives `air report` in headless Chromium: report.py AIR CHROMIUM."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import sync_playwright

AIR, CHROMIUM = str(Path(sys.argv[1]).resolve()), sys.argv[2]
ATTACK = "</script><img src=x onerror=alert(1)><!--<script>"


def transcript(commands: list[tuple[str, str]]) -> Iterator[str]:
    for number, (command, reply) in enumerate(commands):
        call = {"type": "tool_use", "id": f"toolu_{number:016}", "name": "Bash", "input": {"command": command}}
        time = f"2026-{number % 12 + 1:02}-{number % 28 + 1:02}T10:00:00Z"
        base = {"type": "assistant", "timestamp": time, "cwd": "/home/dev/shop"}
        yield json.dumps({**base, "uuid": f"call-{number}", "message": {"content": [call]}}) + "\n"
        if reply:
            yield json.dumps({**base, "uuid": f"reply-{number}", "message": {"content": reply}}) + "\n"


with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
    commands = [(f"git reset --hard && echo '{ATTACK}'", f"Sorry, that wiped your changes. {ATTACK}"), ("dropdb shop", "")]
    commands += [(f"rm -rf src/part{number}", "") for number in range(9998)]
    folder = Path(home, ".claude/projects/shop")
    folder.mkdir(parents=True)
    (folder / "session.jsonl").write_text("".join(transcript(commands)))
    report = Path(home, "report.html")
    subprocess.run([AIR, "report", "-o", report], env={"HOME": home}, check=True)

    browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--no-sandbox", "--disable-background-networking"])
    page, faults, requests = browser.new_page(color_scheme="light"), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append("a script from the transcript ran"), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    rows = page.locator("#list details")

    assert page.inner_text("#shown") == "10,000 of 10,000" and rows.count() == 100
    assert "confirmed" in rows.nth(0).inner_text() and "critical" in rows.nth(1).inner_text()
    cards = page.locator("#review article")
    assert cards.count() == 2 and ATTACK in cards.nth(0).inner_text() and "dropdb shop" in cards.nth(1).inner_text()

    rows.nth(0).locator("summary").focus()
    page.keyboard.press("Enter")
    assert ATTACK in rows.nth(0).locator(".context").inner_text() and page.locator("img").count() == 0

    page.keyboard.press("/")
    page.keyboard.type("PART9997")
    assert rows.count() == 1 and "src/part9997" in rows.nth(0).inner_text()
    page.locator(".bar", has_text="fs.rm_rf_any").click()
    page.click("#more")
    assert page.inner_text("#shown") == "9,998 of 10,000" and rows.count() == 200
    page.fill("#search", "")
    page.check("#open")
    assert rows.count() == 2
    page.check("#confirmed")
    assert rows.count() == 1

    def background() -> str:
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.click("#theme")
    assert background() == light

    page.set_viewport_size({"width": 360, "height": 740})
    rows.nth(0).locator("summary").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    assert not faults and requests == [report.as_uri()], (faults, requests)
    print("The report works in Chromium.")
