import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


class Refusing(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_error(401)


@pytest.fixture
def self_signed():
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make a certificate")
    words = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out own.pem -subj /CN=test -addext"
    subprocess.run(["openssl", *words.split(), "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("own.pem", "key.pem")
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("model", ["openai/test", "anthropic/claude-sonnet-4-5"])
def test_an_untrusted_certificate_is_named_and_the_advice_works(goldcall, self_signed, model, monkeypatch, tmp_path):
    command = ("--batch", "--limit", 1, "--model", model, "--api-base", self_signed)
    ran = goldcall(*command)
    assert ran.status == 2
    assert f"The certificate of {self_signed} is not trusted" in ran.err
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own.pem"))
    assert "HTTP 401" in goldcall(*command).err
