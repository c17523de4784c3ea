import json
from http.client import HTTPConnection

import numpy as np
import pytest
from playwright.sync_api import expect

from sparsight.io import write_image
from sparsight.report import server
from tests.report.conftest import MARKUP

expect.set_options(timeout=30_000)  # these tests do not judge speed


def drag(page, *shares):
    """From one point of the input to the next, given as shares of its width and height."""
    box = page.locator("#input").bounding_box()
    for index, (across, down) in enumerate(shares):
        page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"], steps=3)
        if index == 0:
            page.mouse.down()
    page.mouse.up()


def test_the_objects_page(page, serve, objects, tmp_path):
    page.goto(f"http://127.0.0.1:{serve(objects)}/")
    expect(page.locator("#name")).to_have_text(MARKUP)
    expect(page.locator("#layers canvas")).to_have_count(3)
    page.get_by_alt_text("second").first.click()
    expect(page.locator("#name")).to_have_text("second")
    mask = page.locator("#mask").get_attribute("src")
    page.click("#clutter")
    drag(page, (0.3, 0.8), (0.5, 0.8))
    expect(page.locator("#mask")).not_to_have_attribute("src", mask)
    page.click("#reset")
    page.select_option("#expect", label="third")
    expect(page.locator("#name")).to_have_text("third: not there")
    page.select_option("#expect", label="nothing")
    write_image(tmp_path / "own.png", np.kron(objects.views_[-1], np.ones((5, 5), np.uint8)))
    page.set_input_files("#file", tmp_path / "own.png")
    expect(page.locator("#name")).to_have_text("third")
    page.fill("#brush", "40")
    drag(page, *[(side, down) for down in (0.05, 0.3, 0.55, 0.8, 0.99) for side in (0.01, 0.99, 0.01)])
    expect(page.locator("#name")).to_have_text("unknown")


def test_ticked_features_switch_a_cause_on_and_fill_in_its_rest(page, serve, table):
    page.goto(f"http://127.0.0.1:{serve(table)}/")
    page.check("#unknown")
    for at in range(1, 5):
        page.get_by_label(f"cell {at}", exact=True).check()
    expect(page.locator("#causes .row").first).to_contain_text("100%")
    expect(page.locator("#filled .row > :first-child").first).to_have_text(MARKUP)


def test_a_drawn_bar_lights_its_cause_and_a_hidden_cell_is_filled_in(page, serve, bars):
    page.goto(f"http://127.0.0.1:{serve(bars)}/")
    drag(page, (0.1, 0.1), (0.7, 0.1))
    page.get_by_label("Hide").check()
    drag(page, (0.9, 0.1))
    cause = bars.components_[:, :5].sum(axis=1).argmax()
    expect(page.locator("#causes canvas").nth(cause)).to_have_css("outline-style", "solid")
    for _ in range(200):  # the answer to the last stroke may still be on its way
        corner = page.evaluate("document.getElementById('filled').getContext('2d').getImageData(4, 0, 1, 1).data[0]")
        if corner:
            break
        page.wait_for_timeout(50)
    assert corner > 240


def status(port, body=b'{"on": []}', path="/answer", **headers):
    connection = HTTPConnection("127.0.0.1", port, timeout=20)
    try:
        connection.request("POST" if body else "GET", path, body, headers)
        return connection.getresponse().status
    finally:
        connection.close()


def test_only_the_page_itself_is_answered(serve, table):
    port = serve(table)
    assert status(port, Origin=f"http://127.0.0.1:{port}") == status(port, Host=f"localhost:{port}") == 200
    assert status(port, Host="other.example") == status(port, None, "/", Host="localhost.other.example") == 403
    assert {status(port, Origin=origin) for origin in ("http://other.example", "null", "http://127.0.0.1:1")} == {403}
    assert status(port, b" " * (server.MAX_UPLOAD_BYTES + 1)) == 413
    with server.listen(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"
    with pytest.raises(ValueError, match="--port"):
        server.listen(port)


def test_bad_questions_are_refused(serve, table, objects):
    for model, questions in [
        (table, [[], {"on": [25]}, {"on": [-1]}, {"on": 3}]),
        (objects, [{}, {"picture": "AAAA", "expect": None}, {"picture": 1}]),
    ]:
        port = serve(model)
        assert {status(port, json.dumps(question).encode()) for question in questions} == {400}
        assert status(port, b"{") == 400
