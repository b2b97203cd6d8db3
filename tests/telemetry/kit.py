"""Scraping, and an OTLP/HTTP receiver that is also a service for HTTP steps to call."""

import threading
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from headrace_operator.local.ports import LOOPBACK

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def scrape(program):
    with _DIRECT.open(f"{program.url}/metrics", timeout=10) as response:
        return list(text_string_to_metric_families(response.read().decode()))


def value(families, metric, **labels):
    """The sum of the samples that have these labels, or None if there is none."""
    samples = [sample for family in families for sample in family.samples if sample.name == metric]
    found = [sample.value for sample in samples if labels.items() <= sample.labels.items()]
    return sum(found) if found else None


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/v1/traces":
            self.server.bodies.append(body)
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                self.server.spans += [span for scope in resource.scope_spans for span in scope.spans]
        else:
            self.server.calls.append(self.headers)
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiving():
    with ThreadingHTTPServer((LOOPBACK, 0), _Handler) as server:
        server.bodies, server.spans, server.calls = [], [], []
        server.address = f"{LOOPBACK}:{server.server_port}"
        server.url = f"http://{server.address}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
