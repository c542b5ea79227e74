"""Uses the dashboard in Chromium as a person would. `mod.rs` deploys `shop.bicep` and runs this.

The one argument is JSON: the name of a tour, and what the tour needs to know.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

from playwright.sync_api import Locator, Page, expect, sync_playwright

PATIENCE_MS = 120_000
SECRET = "hunter2"
Given = dict[str, Any]


def node(page: Page, name: str) -> Locator:
    return page.get_by_role("button", name=re.compile(f"^{name}, "))


def follow(page: Page, name: str, heading: str | None = None) -> None:
    # A page that is drawn anew keeps the focus, but would lose a click that is under way.
    page.get_by_role("link", name=name, exact=True).first.press("Enter")
    expect(
        page.get_by_role("heading", name=heading or name, exact=True).first
    ).to_be_visible()


def assert_harmless(page: Page) -> None:
    expect(page.locator("main script, main img")).to_have_count(0)
    assert page.evaluate("() => window.hacked") is None
    assert SECRET not in page.content()


def sign_in(page: Page, given: Given) -> None:
    page.goto(given["origin"])
    page.get_by_label("Token").fill("not-the-token")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("wrong, expired or revoked")
    expect(page.get_by_role("link", name="shop")).to_have_count(0)
    page.get_by_label("Token").fill(given["token"])
    page.keyboard.press("Enter")


def graph_and_log(page: Page, given: Given) -> None:
    row = page.get_by_role("row").filter(has_text="shop")
    expect(row).to_contain_text("Healthy")
    expect(row).to_contain_text("process")
    expect(row.get_by_role("link", name=given["web"])).to_be_visible()
    follow(page, "shop")

    expect(node(page, "web")).to_have_accessible_name(re.compile("Ready, uses api$"))
    expect(page.locator("svg .edge")).to_have_count(2)
    boxes = [node(page, name).bounding_box() for name in ("web", "api", "keys")]
    lefts = [box["x"] for box in boxes if box]
    assert len(set(lefts)) == 3 and lefts == sorted(lefts), boxes

    node(page, "web").click()
    log = page.get_by_role("log")
    expect(log).to_contain_text(f"MARKUP={given['markup']}")
    expect(page.get_by_role("group", name="Properties")).to_contain_text(
        given["markup"]
    )
    expect(page.get_by_role("region", name="Resource web")).to_contain_text(
        "process/Process"
    )
    # A line that is written only now.
    path = f"/echo/{uuid4().hex}"
    assert page.request.get(given["web"] + path).ok
    expect(log).to_contain_text(f"GET {path} 200")
    assert_harmless(page)


def keyboard(page: Page) -> None:
    page.keyboard.press("Escape")
    expect(page.get_by_role("log")).to_have_count(0)
    expect(node(page, "web")).to_be_focused()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.get_by_role("log", name="Log of api")).to_contain_text(
        "PASSWORD=(secret)"
    )
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    expect(page.get_by_role("group", name="Properties")).to_contain_text(
        "value: (secret)"
    )
    assert_harmless(page)

    # The address says what is chosen, and a new tab needs no token of its own.
    other = page.context.new_page()
    other.goto(page.url)
    expect(other.get_by_role("region", name="Resource keys")).to_be_visible()
    other.close()

    page.get_by_role("link", name="Graph").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("row").filter(has_text="process/Process")).to_have_count(2)
    expect(page.get_by_role("link", name="Resources")).to_be_focused()


def deploy_and_diff(page: Page, given: Given) -> None:
    follow(page, "Latest deploy", "Revision 1")
    stale = page.get_by_text("This page may be out of date")
    page.context.set_offline(True)
    expect(stale).to_be_visible()
    page.context.set_offline(False)
    expect(stale).to_have_count(0)

    with subprocess.Popen(given["deploy"]) as deploy:
        try:
            expect(page.get_by_role("heading", name="Revision 2")).to_be_visible()
            waiting = page.get_by_role("row").filter(has_text="Waiting until ready")
            expect(waiting.filter(has_text="api").first).to_be_visible()
            expect(page.get_by_text("In progress")).to_be_visible()
            expect(page.get_by_role("progressbar")).to_be_visible()
        finally:
            Path(given["gate"]).write_text("open")
    assert deploy.returncode == 0
    expect(page.get_by_text("Succeeded")).to_be_visible()
    expect(waiting).to_have_count(0)

    follow(page, "What it changes", "keys")
    message = page.get_by_role("row").filter(has_text="MESSAGE")
    expect(message.locator("del")).to_have_text("first")
    expect(message.locator("ins")).to_have_text(given["markup"])
    password = page.get_by_role("row").filter(has_text="data.password.value")
    expect(password.locator("del, ins")).to_have_text(["(secret)", "(secret)"])
    expect(page.get_by_role("heading", name="web", exact=True)).to_have_count(0)
    assert_harmless(page)

    page.get_by_role("link", name="Revision 1").click()
    expect(page.get_by_text("http://${api.properties.hosts.main}:3000")).to_be_visible()
    assert_harmless(page)


def other_pages(page: Page, given: Given) -> None:
    follow(page, "Environments")
    expect(
        page.locator("section").filter(has_text=given["environment"])
    ).to_contain_text("process")
    follow(page, given["environment"])
    expect(page.get_by_role("row").filter(has_text="shop")).to_contain_text("Healthy")

    follow(page, "Recipes")
    page.get_by_role("link", name=re.compile("^local docker")).click()
    expect(page.get_by_role("heading", name="In effect in local")).to_be_visible()
    follow(page, "Radius.Data/redisCaches")
    expect(page.get_by_text("host", exact=True)).to_be_visible()

    follow(page, "Types")
    page.get_by_label("Filter types").fill("widgets")
    expect(page.get_by_role("row")).to_have_count(2)
    follow(page, "Acme.Parts/widgets")
    expect(page.get_by_text(given["markup"])).to_have_count(2)
    assert_harmless(page)

    for missing in ("nothing", "applications/default/host/nothing", "types/%"):
        page.goto(f"{given['origin']}/dashboard/#/{missing}")
        expect(page.get_by_role("alert")).to_be_visible()
        follow(page, "Applications")


def themes(page: Page) -> None:
    light, dark = "rgb(246, 247, 249)", "rgb(15, 18, 24)"
    body = page.locator("body")
    expect(body).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    page.get_by_label("Theme").select_option("light")
    page.reload()
    expect(body).to_have_css("background-color", light)


def whole(page: Page, given: Given) -> None:
    page.goto(f"{given['origin']}/dashboard/#token={given['token']}")
    graph_and_log(page, given)
    assert given["token"] not in page.url
    keyboard(page)
    deploy_and_diff(page, given)
    other_pages(page, given)
    themes(page)
    page.get_by_role("button", name="Sign out").click()
    page.reload()
    expect(page.get_by_label("Token")).to_be_visible()


def viewer(page: Page, given: Given) -> None:
    """With a token for one environment."""
    sign_in(page, given)
    graph_and_log(page, given)
    follow(page, "Environments")
    expect(page.get_by_role("heading", level=2)).to_have_text([given["environment"]])


def main() -> None:
    given: Given = json.loads(sys.argv[1])
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=given["chromium"],
            args=["--no-proxy-server"],
            env={**os.environ, "LD_PRELOAD": given["preload"]},
        )
        context = browser.new_context(color_scheme="light", reduced_motion="reduce")
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        faults: list[str] = []
        said: list[str] = []
        requested: list[str] = []
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: said.append(message.text))
        context.on("request", lambda request: requested.append(request.url))
        try:
            {"whole": whole, "viewer": viewer}[given["tour"]](page, given)
        except Exception:
            print(
                page.url,
                page.inner_text("body"),
                faults,
                said,
                sep="\n",
                file=sys.stderr,
            )
            raise
        assert not faults, faults
        assert not [line for line in said if "Content Security Policy" in line], said
        assert all(url.startswith(given["origin"]) for url in requested), requested
        assert not any(
            given["token"] in urlsplit(url)._replace(fragment="").geturl()
            for url in requested
        )

        # The policy is a second guard: even the page's own scripts cannot write markup.
        write = "() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } }"
        assert page.evaluate(write) == "TypeError"
        browser.close()


if __name__ == "__main__":
    main()
