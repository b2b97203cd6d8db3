"""Sends spans over OTLP/HTTP from a thread, configured by the standard OTEL_ variables."""

from functools import cache
from importlib.metadata import version

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


@cache
def pipeline() -> tuple[TracerProvider, BatchSpanProcessor]:
    """Not the global provider, which belongs to the application that embeds Headrace."""
    ours = Resource.create({"service.name": "headrace", "headrace.version": version("headrace")})
    provider = TracerProvider(resource=ours.merge(OTELResourceDetector().detect()))
    processor = BatchSpanProcessor(OTLPSpanExporter())
    provider.add_span_processor(processor)
    return provider, processor


def offer_provider() -> None:
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        trace.set_tracer_provider(pipeline()[0])
