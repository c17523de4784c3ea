"""What a visitor does on the explore page."""

from playwright.sync_api import expect

expect.set_options(timeout=30_000)  # these tests do not judge speed


def visit(page, port):
    page.goto(f"http://127.0.0.1:{port}/")
    settle(page)


def settle(page):
    expect(page.locator("#page")).to_have_attribute("data-state", "answered")


def drag(page, *shares, button="left"):
    """From one point of the input to the next, given as shares of its width and height."""
    page.locator("#input").scroll_into_view_if_needed()
    box = page.locator("#input").bounding_box()
    for index, (across, down) in enumerate(shares):
        page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"], steps=2)
        if index == 0:
            page.mouse.down(button=button)
    page.mouse.up(button=button)


def drawn(page):
    return page.evaluate("document.getElementById('input').toDataURL()")
