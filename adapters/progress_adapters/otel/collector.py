"""Send spans where the `OTEL_*` variables say, and know whether they arrived. The SDK only logs a loss."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import entry_points
from typing import Any

import requests
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

_FIRST_REPLY_SECONDS = 3
_OTLP_EXPORTERS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}
_CREDENTIAL_PROVIDERS = [f"OTEL_PYTHON_EXPORTER_OTLP_HTTP_{of}CREDENTIAL_PROVIDER" for of in ("", "TRACES_")]
_NOT_TAKEN = "the collector did not take it"


class Collector:
    """A provider of our own. Raises `ValueError` for a setting that cannot be followed."""

    def __init__(self) -> None:
        resource = Resource.create({"service.name": "agent-progress"}).merge(OTELResourceDetector().detect())
        self.provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._exporters = [_CheckedExporter(name) for name in _exporter_names()]
        for exporter in self._exporters:
            # All of a run's spans come at once, and the SDK drops those that its queue cannot hold.
            self.provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=sys.maxsize))

    def close(self) -> str | None:
        """Send what is left, for as long as the collector takes it. Gives the problem, if there was one."""

        def send_the_rest() -> None:
            self.provider.force_flush(timeout_millis=int(threading.TIMEOUT_MAX))
            self.provider.shutdown()

        sending = threading.Thread(target=send_the_rest, daemon=True)
        sending.start()
        sending.join(_FIRST_REPLY_SECONDS)
        while sending.is_alive() and all(exporter.is_working for exporter in self._exporters):
            sending.join(0.1)
        problem = next((exporter.problem for exporter in self._exporters if exporter.problem), None)
        return problem or (_NOT_TAKEN if sending.is_alive() else None)


def _exporter_names() -> list[str]:
    protocol = _setting("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or _setting("OTEL_EXPORTER_OTLP_PROTOCOL")
    names = [name.strip() for name in (_setting("OTEL_TRACES_EXPORTER") or "otlp").split(",")]
    if not (otlp := _OTLP_EXPORTERS.get(protocol or "http/protobuf")) and "otlp" in names:
        raise ValueError(f"The OTLP protocol {protocol} is not one of: {', '.join(_OTLP_EXPORTERS)}.")
    return [otlp if otlp and name == "otlp" else name for name in names if name != "none"]


def _setting(variable: str) -> str:
    return os.environ.get(variable, "").strip().lower()


class _CheckedExporter(SpanExporter):
    """One of the SDK's exporters. Those for OTLP ignore a reply that says some spans were rejected."""

    def __init__(self, name: str) -> None:
        self.problem: str | None = None
        self._has_sent = False
        self._rejected = 0
        if not (found := entry_points(group="opentelemetry_traces_exporter", name=name)):
            raise ValueError(f"OTEL_TRACES_EXPORTER names {name}, but no such exporter is installed.")
        kind = found[name].load()
        # A credential provider brings its own session, which ours would replace.
        if name == "otlp_proto_http" and not any(map(_setting, _CREDENTIAL_PROVIDERS)):
            session = requests.Session()
            session.hooks["response"].append(self._read_http_reply)
            self._exporter = kind(session=session)
        else:
            self._exporter = kind()
        if name == "otlp_proto_grpc":  # it has no hook for replies, and makes a new stub when it reconnects
            make_stub = self._exporter._stub
            self._exporter._stub = lambda channel: self._reading_replies(make_stub(channel))
            self._reading_replies(self._exporter._client)

    @property
    def is_working(self) -> bool:
        return self._has_sent and self.problem != _NOT_TAKEN

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = SpanExportResult.FAILURE
        with suppress(OSError):  # as older SDKs raise when they cannot connect
            result = self._exporter.export(spans)
        self._has_sent = True
        if result is not SpanExportResult.SUCCESS:
            self.problem = _NOT_TAKEN
        return result

    def shutdown(self) -> None:
        self._exporter.shutdown()

    def _read_http_reply(self, response: requests.Response, **options: object) -> None:
        with suppress(DecodeError):
            self._read_reply(ExportTraceServiceResponse.FromString(response.content if response.ok else b""))

    def _reading_replies(self, stub: Any) -> Any:
        send: Callable[..., ExportTraceServiceResponse] = stub.Export
        stub.Export = lambda **request: self._read_reply(send(**request))
        return stub

    def _read_reply(self, reply: ExportTraceServiceResponse) -> None:
        if reply.partial_success.rejected_spans and self.problem != _NOT_TAKEN:
            self._rejected += reply.partial_success.rejected_spans
            reason = reply.partial_success.error_message.rstrip(".") or "it gave no reason"
            self.problem = f"the collector rejected {self._rejected:,} of its spans: {reason}"
