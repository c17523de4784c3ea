import pytest
from playwright.sync_api import expect

from sparsight import CauseModel
from tests.report.conftest import LONG, MARKUP
from tests.report.visiting import drag, settle, visit


def test_two_ticks_switch_a_cause_on_and_fill_in_its_rest(page, servers, table):
    visit(page, servers.start(table))
    for at in (1, 2):
        page.get_by_label(f"cell {at}", exact=True).check()
    settle(page)
    assert set(page.locator("#filled .row > :first-child").all_text_contents()[:3]) == {MARKUP, "cell 3", "cell 4"}
    page.locator("#causes summary").first.click()
    expect(page.locator("#causes details").first.locator("div.row")).to_have_count(5)
    expect(page.locator("#causes details").first.locator("div.row").last).to_be_visible()
    page.get_by_label("absent").check()
    expect(page.locator("#headline")).not_to_contain_text("100%")


def test_long_names_are_shown_whole(page, servers, table):
    visit(page, servers.start(table))
    page.get_by_label(LONG + "corn").check()
    page.get_by_label("Café").check()
    name = page.locator("#filled .row > :first-child", has_text=LONG + "rolls")
    assert name.evaluate("(name) => name.scrollWidth <= name.clientWidth && name.clientHeight > 30")


@pytest.mark.parametrize(
    ("typed", "listed", "said"),
    [(" 13 ", ["13", "cell 13"], "2 of 25 features."), ("CAFE", ["Café"], "1 of 25"), ("zebra", [], "Nothing matches")],
)
def test_searching(page, servers, table, typed, listed, said):
    visit(page, servers.start(table))
    page.fill("#search", typed)
    expect(page.locator("#features label")).to_have_text(listed)
    expect(page.locator("#found")).to_contain_text(said)


def test_clear_puts_everything_back(page, servers, table):
    visit(page, servers.start(table))
    first = page.locator("#page").inner_text()
    page.get_by_label("Café").check()
    page.get_by_label("absent").check()
    page.fill("#search", "cell")
    page.click("#clear")
    settle(page)
    assert (page.locator("#page").inner_text(), page.input_value("#search")) == (first, "")
    expect(page.get_by_label("unknown")).to_be_checked()


def test_after_back_the_ticks_shown_are_those_answered(page, servers, table):
    visit(page, servers.start(table))
    page.get_by_label("cell 1", exact=True).check()
    page.goto("data:text/html,elsewhere")
    with page.expect_request("**/answer") as asked:
        page.go_back()
    settle(page)
    assert page.locator("#features :checked").count() == len(asked.value.post_data_json["on"])
    with page.expect_request("**/answer") as asked:
        page.get_by_label("cell 2", exact=True).check()
    assert 2 in asked.value.post_data_json["on"]


def test_a_level_is_chosen_from_a_menu_and_settles_the_group(page, servers, animals):
    visit(page, servers.start(animals))
    page.get_by_label("young").select_option("live")
    expect(page.locator("#headline")).to_contain_text(animals.groups_["name"][1])
    assert set(page.locator("#filled .row > :first-child").all_text_contents()[:2]) == {"fur", "legs = 4 or more"}


def test_a_model_with_no_structure_says_so(page, servers, noise):
    visit(page, servers.start(CauseModel(0, 1).fit(noise)))
    expect(page.locator("#headline")).to_have_text("No structure was found.")


@pytest.mark.parametrize("how", ["Hide", "unknown"])
def test_part_of_a_drawn_bar_lights_its_cause_and_is_completed(page, servers, bars, how):
    visit(page, servers.start(bars))
    drag(page, (0.1, 0.1), (0.7, 0.1))
    page.get_by_label(how).check()
    if how == "Hide":
        drag(page, (0.9, 0.1))
    settle(page)
    cause = bars.components_[:, :5].sum(axis=1).argmax()
    expect(page.locator("#causes canvas").nth(cause)).to_have_css("outline-style", "solid")
    assert page.locator("#filled canvas").evaluate("(it) => it.getContext('2d').getImageData(4, 0, 1, 1).data[0]") > 240
    page.click("#clear")
    expect(page.get_by_label("Draw")).to_be_checked()
    expect(page.locator("#headline")).to_have_text("Causes on: 0 of 10")
