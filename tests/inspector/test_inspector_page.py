"""The page, in headless Chromium."""

import asyncio
import json
import shutil
import socket

import pytest
from playwright.async_api import async_playwright, expect

from gateway.inspector import history
from gateway.observe.record import REQUEST_ID_HEADER
from tests.support import chat
from tests.support.harness import error_of
from tests.support.inspector import INSPECTOR_KEY, PLANTED, RECORD, saying
from tests.support.needs import require
from tests.support.provider import Reply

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
    for _ in ("follow", "find", "status", "tool", "client", "the newest request"):
        await page.keyboard.press("Tab")
    await page.keyboard.press("ArrowDown")
    await expect(page.locator("#detail .call")).to_contain_text("crm_lookup")

    await refund.post({"model": "m", "messages": [chat.user(RECORD["crmToken"])]})
    await expect(page.locator("#requests li")).to_have_count(3)
    await expect(page.locator("#requests button").last).to_be_focused()
    await expect(page.locator("#detail .call")).to_contain_text("crm_lookup")
    await page.reload()
    await expect(page.locator("#requests li")).to_have_count(3)


async def opened(page, gateway, address=""):
    await page.goto(f"{gateway.url}/gateway/inspector{address}#{INSPECTOR_KEY}")
    return page.locator("#detail"), page.locator("#requests li")


async def test_one_of_300_requests_is_found_and_has_an_address(refund, provider, page):
    provider.answer = chat.answering(chat.assistant("ok"))
    texts = [f"Where is parcel number {number}?" for number in range(298)]
    texts[7] = "The kettle arrived broken"
    ids = [(await refund.post(saying(text))).headers[REQUEST_ID_HEADER] for text in texts]
    detail, rows = await opened(page, refund)
    await expect(page.locator("#counts")).to_contain_text("300 kept. The newest 200 are listed.")
    await expect(rows.first).to_contain_text(texts[-1])
    await page.click("#more")
    await expect(rows).to_have_count(300)

    for text in ("broken KETTLE", f"Refused. (Request id: {ids[7]})"):
        await page.fill("#find", "no such words")
        await expect(page.locator("#counts")).to_have_text("0 of 300 match.")
        await page.fill("#find", text)
        await expect(rows).to_have_count(1)
        await expect(detail).to_contain_text(texts[7])
    await rows.first.click()
    assert page.url == f"{refund.url}/gateway/inspector?request={ids[7]}"
    await page.reload()
    await expect(rows).to_have_count(200)
    await expect(detail).to_contain_text(texts[7])

    await page.select_option("#by-status", "422")
    await expect(detail).to_contain_text("web_search")
    await page.select_option("#by-status", "")
    await page.select_option("#by-tool", "crm_lookup")
    await expect(detail.locator(".call")).to_contain_text("crm_lookup")
    await expect(rows).to_have_count(1)


async def test_a_refusal_shows_what_the_client_was_told(inspected, provider, page, monkeypatch):
    tool = "look_up_the_customer_in_the_legacy_system_of_the_northern_region"
    provider.answer = chat.answering(
        lambda seen: chat.assistant(None, (tool, {"who": seen.token("crm_token")}))
    )
    replies = [await inspected.post(body) for body in (b"{", saying(json.dumps(RECORD)))]
    for reply in replies:
        detail, _ = await opened(page, inspected, f"?request={reply.headers[REQUEST_ID_HEADER]}")
        told = error_of(reply)["message"].partition(" (Request id")[0].replace("`", "")
        await expect(detail.locator(".notice")).to_have_text(told)
    assert "bindings: {who: crm_token}" in told
    await expect(detail).to_contain_text(f"gateway suggest --data-dir {inspected.data_dir}")

    monkeypatch.setattr(history, "MOST_REQUESTS", 1)
    await inspected.post(b"{")
    await expect(page.locator("#counts")).to_contain_text("2 older ones are now only in the audit")
    await expect(detail).to_contain_text("keeps no request of this id")
    argument = page.locator("#flows .argument")
    await expect(argument).to_have_text("(who)")
    await expect(argument).to_be_in_viewport(ratio=0.99)


async def test_the_heading_says_how_far_a_body_got(start, provider, page):
    gateway = await start(inspector_key=INSPECTOR_KEY)
    release = asyncio.Event()

    async def slowly(seen):
        await release.wait()
        return Reply({"error": {"message": "Slow down"}}, 429)

    provider.answer = slowly
    turns = [chat.user("first"), chat.assistant("second"), chat.user("third")]
    running = asyncio.create_task(gateway.post({"model": "m", "messages": turns}))
    detail, rows = await opened(page, gateway)
    await expect(rows).to_contain_text("running")
    await expect(detail).to_contain_text("What is being sent")
    await expect(detail.locator("details").first).to_contain_text("third")
    release.set()
    await running
    await expect(detail).to_contain_text("answered 429")

    await rows.first.click()
    await expect(page.locator("#follow")).not_to_be_checked()
    await gateway.post(b"{")
    await page.check("#follow")
    await expect(detail).to_contain_text("Nothing was sent to a model.")
    assert "model saw" not in await page.inner_text("body")
    await page.click("#try button")
    await expect(page.locator("#tried")).to_contain_text("some text first")


async def test_an_observed_request_is_called_so(start, provider, page):
    gateway = await start("enforce: false", inspector_key=INSPECTOR_KEY)
    email = RECORD["customerEmail"]
    provider.answer = chat.answering(chat.assistant(None, ("send", {"to": email})))
    await gateway.post(saying(f"Write to {email}"))
    detail, _ = await opened(page, gateway)
    await expect(page.locator("#observing")).to_contain_text("every value reaches the provider")
    for words in ("Only observed", "What enforcing would have sent", "Enforcing would refuse it"):
        await expect(detail).to_contain_text(words)
    await expect(page.locator("#flows")).to_contain_text("passed while observing")
    assert email not in await page.content()


async def test_a_request_closes_on_an_erasure_a_hang_and_a_restart(inspected, page):
    for name in ("a", "b"):
        await inspected.post(saying(f"remark {name}"), f"/s/{name}/v1/chat/completions")
    detail, rows = await opened(page, inspected)
    await rows.last.click()
    await expect(detail).to_contain_text("remark a")
    await inspected.request("DELETE", "/gateway/sessions/a")
    await expect(detail).to_contain_text("has been erased")
    assert "remark a" not in await page.content()

    await rows.nth(1).click()
    await expect(detail).to_contain_text("remark b")
    await page.route("**/requests", lambda route: None)
    await expect(page.locator("#status")).to_contain_text("No answer", timeout=15_000)
    await expect(detail).not_to_contain_text("remark b")

    inspected.settings |= {"port": int(inspected.url.rpartition(":")[2]), "inspector_key": "new"}
    await inspected.restart()
    await page.unroute("**/requests")
    await expect(page.locator("#key")).to_be_focused(timeout=15_000)
    await page.keyboard.type("new\n")
    await expect(detail).to_contain_text("keeps no request of this id")
    assert "remark b" not in await page.content()


async def test_no_model_is_said_to_have_seen_what_never_arrived(start, page):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        upstream = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        gateway = await start(inspector_key=INSPECTOR_KEY, upstream=upstream)
        assert (await gateway.post(saying("a remark"))).status == 502
    detail, _ = await opened(page, gateway)
    await expect(detail).to_contain_text("What the gateway tried to send")
    await expect(detail).to_contain_text("The upstream cannot be reached")
    await expect(detail).not_to_contain_text("model saw")
