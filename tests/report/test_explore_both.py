"""Neither page ever shows an answer to another question, or from another model."""

import pytest
from playwright.sync_api import expect

from tests.report.conftest import PHONE
from tests.report.visiting import drag, drawn, settle, visit

every_page = pytest.mark.parametrize("name", ["objects", "bars", "table"])


def change_something(page):
    if page.locator("#input").count():
        drag(page, (0.1, 0.1), (0.3, 0.1))
    else:
        page.locator("#features input").last.click()


@every_page
def test_the_answer_dims_while_the_server_hangs_and_clears_when_it_stops(request, page, servers, name):
    visit(page, servers.start(request.getfixturevalue(name)))
    expect(page.locator("#headline")).not_to_be_empty()
    held = []
    page.route("**/answer", lambda route: held.append(route))
    change_something(page)
    expect(page.locator("#headline")).to_have_css("opacity", "0.3")
    servers.stop()
    page.unroute("**/answer")
    expect(page.locator("#status")).to_contain_text("still running")
    expect(page.locator("#status")).to_be_in_viewport()
    assert page.evaluate("[...document.querySelectorAll('.answer')].every((place) => !place.hasChildNodes())")


def test_a_tab_from_another_model_asks_to_be_reloaded(page, servers, table, animals):
    visit(page, port := servers.start(table))
    servers.stop()
    servers.start(animals, port)
    change_something(page)
    expect(page.locator("#status")).to_contain_text("out of date")
    expect(page.locator("#causes")).to_be_empty()
    page.get_by_role("button", name="Reload").click()
    expect(page.locator("#features")).to_contain_text("feathers")


@every_page
def test_on_a_phone_the_answer_stays_in_view(request, page, servers, name):
    page.set_viewport_size(PHONE)
    visit(page, servers.start(request.getfixturevalue(name)))
    change_something(page)
    page.mouse.wheel(0, 300)
    expect(page.locator("#headline")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


@pytest.mark.parametrize("name", ["objects", "bars"])
def test_a_right_click_paints_nothing_and_a_stroke_can_be_undone(request, page, servers, name):
    visit(page, servers.start(request.getfixturevalue(name)))
    before = drawn(page)
    drag(page, (0.5, 0.5), (0.6, 0.5), button="right")
    assert drawn(page) == before
    drag(page, (0.5, 0.5), (0.6, 0.5))
    one_stroke = drawn(page)
    drag(page, (0.5, 0.3), (0.5, 0.7))
    page.click("#undo")
    assert drawn(page) == one_stroke != before
    page.keyboard.press("Control+z")
    assert drawn(page) == before
    settle(page)
