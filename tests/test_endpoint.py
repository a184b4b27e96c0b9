"""The OpenAI-compatible client, against a server on this machine."""

import base64
import io
import json
import threading
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch
from PIL import Image

from components.errors import InputError
from components.perception import ModelError
from components.perception.endpoint import Endpoint

KEY = "sk-only-for-this-test"
RED = torch.tensor([255, 0, 0], dtype=torch.uint8).view(3, 1, 1).expand(3, 20, 1000)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        status, reply = self.server.replies.pop(0)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *_):
        pass


def saying(text):
    return 200, json.dumps({"choices": [{"index": 0, "message": {"role": "assistant", "content": text}}]})


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "meant for another server")
    monkeypatch.setenv("OMNISHUTTLE_API_KEY", f"{KEY}\r\n")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.replies = [], []
        server.model = Endpoint(url=f"http://127.0.0.1:{server.server_port}/v1", weights="judge", retries=1)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_frames_and_key_reach_the_server_after_a_retry_and_the_key_is_not_recorded(server):
    server.replies += [(503, "{}"), saying(" A red bar. ")]
    server.model.request = {"temperature": None, "seed": 3}
    assert server.model([RED, RED], "What is it?", 20) == "A red bar."
    path, authorisation, body = server.requests[1]
    *images, text = body.pop("messages")[0]["content"]
    assert (path, authorisation) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert body == {"model": "judge", "max_completion_tokens": 20, "seed": 3} and text["text"] == "What is it?"
    sent = Image.open(io.BytesIO(base64.b64decode(images[1]["image_url"]["url"].split(",")[1])))
    assert sent.width == 768 and sent.getpixel((5, 5))[0] > 250
    assert KEY not in json.dumps(server.model.describe()) + repr(server.model)


@pytest.mark.parametrize(
    ("replies", "kind", "message"),
    [
        ([(401, json.dumps({"error": {"message": f"wrong key {KEY}"}}))], InputError, "refused the key in OMNI"),
        ([(404, "{}")], InputError, "no chat model 'judge'"),
        ([(500, json.dumps({"error": {"message": f"saw {KEY}"}}))] * 2, ModelError, r"saw \[key\]"),
        ([(200, "<html>")], ModelError, "not a chat completion"),
        ([(200, '{"choices": []}')], ModelError, "not a chat completion"),
        ([saying(None)], ModelError, "empty"),
    ],
)
def test_a_failure_is_one_line_without_the_key(server, replies, kind, message):
    server.replies += replies
    with pytest.raises(kind, match=message) as caught:
        server.model([RED], "What is it?")
    assert KEY not in "".join(traceback.format_exception(caught.value))


def test_a_choice_is_read_only_where_it_is_plain(server):
    for reply in ["4", "Score: 4", "**4**", "4/5", "4. It is close to 5.", "**Score:** 4\nbecause"]:
        server.replies.append(saying(reply))
        assert server.model.choose([RED], "Rate it.", list("12345")) == "4"
    for reply in ["3 or 4", "4.5", "4,5", "10", "4/10", "Not 4", "3 - 4"]:
        server.replies.append(saying(reply))
        with pytest.raises(ModelError, match="is none of"):
            server.model.choose([RED], "Rate it.", list("12345"))
    server.replies.append(saying("Yes, it is the same dog."))
    assert server.model.choose([RED], "Is it?", ["yes", "no"]) == "yes"


@pytest.mark.parametrize("url", ["http://me:secret@127.0.0.1/v1", "http://127.0.0.1/v1?key=secret", "secret"])
def test_an_address_that_would_put_a_secret_in_the_records_is_refused(url):
    with pytest.raises(InputError, match="url") as caught:
        Endpoint(url=url, weights="judge").check()
    assert "secret" not in str(caught.value)
