"""An RFC 3161 authority, run by `openssl ts`."""

import contextlib
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

CONFIG = """
[tsa]
default_tsa = ours
[ours]
serial = serial
signer_cert = tsa.pem
signer_key = tsa.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
ess_cert_id_alg = sha256
"""


def openssl(folder, line, stdin=None):
    return subprocess.run(
        ["openssl", *line.split()], cwd=folder, input=stdin, capture_output=True, check=True
    ).stdout


@contextlib.contextmanager
def time_stamping(folder):
    """Gives its URL, and leaves its root certificate and an unrelated one in `folder`."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for root in ("root", "other"):
        openssl(folder, f"{new} -subj /CN={root} -keyout {root}.key -out {root}.pem")
    uses = "-addext extendedKeyUsage=critical,timeStamping -addext basicConstraints=CA:false"
    openssl(folder, f"{new} -subj /CN=clock -keyout tsa.key -out tsa.pem -CA root.pem -CAkey root.key {uses}")
    (folder / "tsa.cnf").write_text(CONFIG)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            query = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path == "/other":
                query = openssl(folder, "ts -query -sha256 -cert", b"something else")
            reply = openssl(folder, "ts -reply -config tsa.cnf -queryfile /dev/stdin", query)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"<html>" if self.path == "/page" else reply)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
