import json
import re
from http.client import HTTPConnection

import pytest

from sparsight.report.explore import server


def reply(port, body, path, **headers):
    connection = HTTPConnection("127.0.0.1", port, timeout=20)
    try:
        connection.request("POST" if body else "GET", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def status(port, body=b'{"on": []}', path="/answer", **headers):
    token = re.search(r'SERVED_AS = "(.*?)"', reply(port, None, "/")[1])[1]
    return reply(port, body, path, **{"X-Served-As": token} | headers)[0]


def test_only_the_page_itself_is_answered(servers, table):
    port = servers.start(table)
    assert status(port, Origin=f"http://127.0.0.1:{port}") == status(port, Host=f"localhost:{port}") == 200
    assert status(port, Host="other.example") == status(port, None, "/", Host="localhost.other.example") == 403
    assert {status(port, Origin=origin) for origin in ("http://other.example", "null", "http://127.0.0.1:1")} == {403}
    assert status(port, b" " * (server.MAX_QUESTION_BYTES + 1)) == 413
    with server.listen(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"
    with pytest.raises(ValueError, match="--port"):
        server.listen(port)


def test_bad_questions_are_refused(servers, table, animals, objects):
    for model, questions in [
        (table, [[], {"on": [25]}, {"on": [-1]}, {"on": 3}]),
        (animals, [{"levels": [[3, 9]]}, {"levels": 1}]),
        (objects, [{}, {"upload": None, "edits": "AAAA", "expect": None}, {"edits": 1}]),
    ]:
        port = servers.start(model)
        assert {status(port, json.dumps(question).encode()) for question in questions} == {400}
        assert status(port, b"{") == 400
