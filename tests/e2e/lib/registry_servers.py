"""Small servers on loopback that stand beside the tests' registry. Each prints its port.

registry_servers.py token KEY CERTIFICATE USER   issues tokens; the password is $REGISTRY_PASSWORD
registry_servers.py gate HOST:PORT FILE          relays, but halts in each layer until FILE exists
"""

import base64
import http.client
import json
import os
import socket
import ssl
import subprocess
import sys
import time
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SMALLEST_LAYER = 100_000


def encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class TokenServer(BaseHTTPRequestHandler):
    """Anyone may pull from public/. The one user may do anything."""

    def do_GET(self) -> None:
        key, certificate, user = sys.argv[2:]
        login = base64.b64encode(f"{user}:{os.environ['REGISTRY_PASSWORD']}".encode()).decode()
        given = self.headers.get("Authorization")
        if given not in (None, f"Basic {login}"):
            self.send_error(401)
            return
        access = []
        for scope in urllib.parse.parse_qs(urllib.parse.urlsplit(self.path).query).get("scope", []):
            kind, name, actions = scope.split(":")
            if given or (name.startswith("public/") and actions == "pull"):
                access.append({"type": kind, "name": name, "actions": actions.split(",")})
        chain = base64.b64encode(ssl.PEM_cert_to_DER_cert(Path(certificate).read_text())).decode()
        head = {"alg": "RS256", "typ": "JWT", "x5c": [chain]}
        claims = {"iss": "test", "aud": "test", "exp": int(time.time()) + 3600, "access": access}
        text = ".".join(encode(json.dumps(part).encode()) for part in (head, claims))
        signature = subprocess.check_output(
            ["openssl", "dgst", "-sha256", "-sign", key], input=text.encode()
        )
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"token": f"{text}.{encode(signature)}"}).encode())


class Gate(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        registry = http.client.HTTPConnection(sys.argv[2])
        registry.request("GET", self.path, headers=dict(self.headers))
        answer = registry.getresponse()
        body = answer.read()
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:SMALLEST_LAYER])
        if len(body) > SMALLEST_LAYER:
            print("halted", flush=True)
            while not os.path.exists(sys.argv[3]):
                time.sleep(0.02)
            self.wfile.write(body[SMALLEST_LAYER:])

    def handle(self) -> None:
        # skopeo tries TLS first, and a greeting with no newline in it would never be answered.
        if self.connection.recv(1, socket.MSG_PEEK) == b"G":
            super().handle()


server = ThreadingHTTPServer(("127.0.0.1", 0), TokenServer if sys.argv[1] == "token" else Gate)
print(server.server_port, flush=True)
server.serve_forever()
