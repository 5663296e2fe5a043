"""The page, in headless Chromium."""

import shutil

import pytest
from playwright.async_api import async_playwright, expect

from tests.support import chat
from tests.support.inspector import INSPECTOR_KEY, PLANTED, RECORD
from tests.support.needs import require

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
require(CHROMIUM, "needs chromium on PATH")

QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync".split()
)
MARKUP = '<img src=x onerror="window.ran=1"></pre><script>window.ran=1</script><b id=injected>'


@pytest.fixture
async def page():
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield await browser.new_page(viewport={"width": 1280, "height": 720})
        await browser.close()


async def test_traffic_stays_text_and_no_response_holds_a_value(refund, provider, page):
    responses, urls, complaints = [], [], []
    page.on("response", lambda response: responses.append(response))
    page.on("request", lambda request: urls.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    await page.goto(f"{refund.url}/gateway/inspector#{INSPECTOR_KEY}")
    await expect(page.locator("#requests li")).to_have_count(2)
    await expect(page.locator("#detail .call")).to_contain_text("No binding allows")
    await expect(page.locator("#flows path")).to_have_count(3)
    await expect(page.locator("#flows")).to_contain_text("crm_lookup(token)")
    colours = await page.locator("#detail mark.stand-in").evaluate_all(
        "marks => [new Set(marks.map(m => m.title)), new Set(marks.map(m =>"
        " getComputedStyle(m).backgroundColor))].map(set => set.size)"
    )
    assert colours == [6, 6]

    provider.answer = chat.answering(chat.assistant(None, (MARKUP, {MARKUP: MARKUP})))
    message = {"role": MARKUP, "content": MARKUP + RECORD["crmToken"]}
    await refund.post({"model": MARKUP, "messages": [message], "metadata": {MARKUP: MARKUP}})
    await expect(page.locator("#detail")).to_contain_text(MARKUP + "[[p:crm_token:")
    await page.fill("#text", f"{MARKUP} {RECORD['customerEmail']}")
    await page.keyboard.press("Control+Enter")
    await expect(page.locator("#tried")).to_contain_text(f"{MARKUP} [[p:email:")

    assert await page.evaluate("window.ran") is None
    await expect(page.locator("main img, main script, #injected")).to_have_count(0)
    assert complaints == []
    assert "default-src 'none'" in responses[0].headers["content-security-policy"]
    assert all(url.startswith(refund.url) and INSPECTOR_KEY not in url for url in urls)
    assert INSPECTOR_KEY not in page.url
    bodies = [await each.text() for each in list(responses) if not each.url.endswith(".svg")]
    seen = "\n".join([*bodies, await page.content()])
    assert [value for value in PLANTED if value in seen] == []


async def test_it_works_from_the_keyboard_alone(refund, page):
    await page.goto(f"{refund.url}/gateway/inspector")
    await expect(page.locator("#key")).to_be_focused()
    await page.keyboard.type("wrong\n")
    await expect(page.locator("#status")).to_contain_text("not this gateway's key")
    await page.keyboard.type(f"{INSPECTOR_KEY}\n")
    await expect(page.locator("#detail .call")).to_contain_text("web_search")
    await page.keyboard.press("Tab")
    await page.keyboard.press("ArrowDown")
    await expect(page.locator("#detail .call")).to_contain_text("crm_lookup")

    await refund.post({"model": "m", "messages": [chat.user(RECORD["crmToken"])]})
    await expect(page.locator("#requests li")).to_have_count(3)
    await expect(page.locator("#requests button").last).to_be_focused()
    await expect(page.locator("#detail .call")).to_contain_text("crm_lookup")
    await page.reload()
    await expect(page.locator("#requests li")).to_have_count(3)
