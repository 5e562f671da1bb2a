#!/usr/bin/env python3
"""Answers GET /objects/SERVICE with a ConfigMap for each tenant of that service."""

from __future__ import annotations

import argparse
import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote

# A real service would ask a database.
TENANTS: dict[str, dict[str, dict[str, str]]] = {
    "billing": {"acme": {"plan": "gold", "seats": "250"}, "globex": {"plan": "silver", "seats": "40"}},
    "search": {"acme": {"plan": "bronze", "seats": "10"}},
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        service = unquote(self.path.removeprefix("/objects/"))
        if service not in TENANTS:
            self.send_error(404)
            return
        items = [
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"{service}-{tenant}"}, "data": terms}
            for tenant, terms in TENANTS[service].items()
        ]
        body = json.dumps({"apiVersion": "v1", "kind": "List", "items": items}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=0, help="default: a free one")
    parser.add_argument("--once", action="store_true", help="answer one request, in the background")
    args = parser.parse_args()
    server = HTTPServer((args.address, args.port), Handler)
    print(f"http://{args.address}:{server.server_port}", flush=True)
    if not args.once:
        server.serve_forever()
    elif os.fork() == 0:
        os.close(1)  # the shell's $(...) waits for the end of the output
        server.timeout = 60
        server.handle_request()


if __name__ == "__main__":
    main()
