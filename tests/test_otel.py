"""Traces, as a loopback OTLP receiver and the SDK's own in-memory exporter get them."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from progress_adapters.otel import export
from progress_adapters.testing import replay
from progress_core import Tracker
from tests.sources.conftest import serve  # noqa: F401
from tests.support import command, free_port, sse

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
WORK = [
    ("progress", {"stage": "a", "status": "running", "label": "Survey", "kind": "agent"}),
    (
        "progress",
        {
            "stage": "b",
            "status": "failed",
            "label": "Bash",
            "kind": "tool",
            "parent": "a",
            "detail": "secret",
        },
    ),
    ("progress", {"stage": "c", "status": "done", "label": "Think"}),
    ("text", {"delta": "secret"}),
    ("usage", {"input_tokens": 9, "output_tokens": 0, "cost_usd": 0.5}),
]


def spans_of(view, **options):
    provider, memory = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(memory))
    export(view, provider, **options)
    return {span.name: span for span in memory.get_finished_spans()}


def test_a_run_is_a_tree_of_spans():
    view = replay(sse(*WORK, ("result", "secret"))).model_copy(
        update={"model": "claude-x", "session_id": "s"}
    )
    spans = spans_of(view)
    names = {span.context.span_id: name for name, span in spans.items()}
    assert {name: span.parent and names[span.parent.span_id] for name, span in spans.items()} == {
        "invoke_agent": None,
        "invoke_agent Survey": "invoke_agent",
        "execute_tool Bash": "invoke_agent Survey",
        "Think": "invoke_agent",
    }
    assert {k: v for k, v in spans["invoke_agent"].attributes.items() if k.startswith("gen_ai")} == {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.conversation.id": "s",
        "gen_ai.request.model": "claude-x",
        "gen_ai.usage.input_tokens": 9,
        "gen_ai.usage.output_tokens": 0,
    }
    assert [span.status.status_code.name for span in spans.values()] == ["UNSET", "ERROR", "UNSET", "OK"]


def test_the_names_are_in_the_current_conventions():
    view = replay(sse(*WORK, ("result", 1))).model_copy(update={"model": "m", "session_id": "s"})
    used = {key for span in spans_of(view).values() for key in span.attributes if key.startswith("gen_ai")}
    assert {"gen_ai.conversation.id", "gen_ai.tool.name"} <= used
    assert used <= {value for name, value in vars(gen_ai_attributes).items() if name.startswith("GEN_AI")}


@pytest.mark.parametrize(
    ("ending", "status", "error_type"),
    [
        ([("error", {"message": "secret"})], "ERROR", "remote_error"),
        ([], "ERROR", "no_result"),
        ([("stop", {"reason": "cancelled"})], "UNSET", None),
        ([("stop", {"reason": "needs_input"})], "UNSET", None),
    ],
)
def test_only_a_success_is_ok_and_nothing_private_leaves_unasked(ending, status, error_type):
    view = replay(sse(*WORK, *ending))
    spans = spans_of(view)
    run = spans["invoke_agent"]
    assert (run.status.status_code.name, run.attributes.get("error.type")) == (status, error_type)
    assert "secret" not in "".join(span.to_json() for span in spans.values())
    assert "secret" in spans_of(view, details=True)["execute_tool Bash"].to_json()


@pytest.mark.parametrize("start", [0, 1_790_000_000])
def test_spans_keep_their_durations(start):
    tracker = Tracker()
    for number, (at, status) in enumerate([(0, "running"), (2, "done")]):
        tracker.push(
            {"id": number, "event": "progress", "data": {"stage": "a", "status": status}}, at=start + at
        )
    tracker.close(at=start + 5)
    spans = spans_of(tracker.view).values()
    assert [round((span.end_time - span.start_time) / 1e9, 3) for span in spans] == [2, 5]
    assert all(span.start_time > 1e18 for span in spans)


def test_an_open_run_is_refused():
    with pytest.raises(ValueError, match="has not ended"):
        export(Tracker().view)


def environment(endpoint):
    settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_SERVICE_NAME": "ci", "NO_PROXY": "127.0.0.1"}
    return os.environ | settings | {"TRACEPARENT": f"00-{TRACE}-{PARENT}-01"}


def by_the_command(stream, env):
    assert command("watch", "-", "--otel", stdin=stream, env=env).returncode == 0


def by_the_library(stream, env):
    script = (
        "import sys; from progress_adapters import otel, watch; otel.export([*watch(sys.stdin.buffer)][-1])"
    )
    subprocess.run([sys.executable, "-c", script], input=stream, env=env, check=True)


@pytest.mark.parametrize("send", [by_the_command, by_the_library])
def test_a_collector_gets_the_spans_under_the_traceparent(serve, send):  # noqa: F811
    server = serve(lambda call: call.reply(content_type="application/x-protobuf"))
    send(sse(*WORK, ("result", "secret")), environment(server.url))
    (call,) = server.calls
    (sent,) = ExportTraceServiceRequest.FromString(call.body).resource_spans
    spans = sent.scope_spans[0].spans
    assert (call.path, len(spans), b"secret" in call.body) == ("/v1/traces", 4, False)
    assert ({span.trace_id.hex() for span in spans}, spans[-1].parent_span_id.hex()) == ({TRACE}, PARENT)
    assert {a.key: a.value.string_value for a in sent.resource.attributes}["service.name"] == "ci"


@pytest.mark.slow
@pytest.mark.parametrize("how", ["refuses", "never answers"])
def test_a_collector_that_is_down_changes_no_verdict(serve, how):  # noqa: F811
    url = f"http://127.0.0.1:{free_port()}" if how == "refuses" else serve(lambda call: call.hold(100)).url
    patient = environment(url) | {"OTEL_EXPORTER_OTLP_TIMEOUT": "100"}  # longer than `command` waits
    done = command("watch", "-", "--otel", stdin=sse(("result", 1)), env=patient)
    assert done.returncode == 0
    assert done.stderr.decode().splitlines() == [
        "The output --otel is not whole: the collector did not take it."
    ]


def large_run(stages):
    return sse(*(("progress", {"stage": str(n), "status": "done"}) for n in range(stages)), ("result", 1))


def count_spans(request):
    return sum(len(scope.spans) for sent in request.resource_spans for scope in sent.scope_spans)


@pytest.mark.slow
def test_a_slow_collector_gets_all_of_a_run_that_is_larger_than_the_queue(serve):  # noqa: F811
    server = serve(lambda call: time.sleep(0.9) or call.reply(content_type="application/x-protobuf"))
    env = environment(server.url) | {"OTEL_BSP_MAX_QUEUE_SIZE": "10"}
    done = command("watch", "-", "--otel", "-f", "json", stdin=large_run(3000), env=env)
    assert (done.returncode, done.stderr) == (0, b"")
    assert sum(count_spans(ExportTraceServiceRequest.FromString(call.body)) for call in server.calls) == 3001


def test_an_applications_own_queue_does_not_overflow():
    class Slow(InMemorySpanExporter):
        def export(self, spans):
            time.sleep(0.2)
            return super().export(spans)

    provider, memory = TracerProvider(), Slow()
    provider.add_span_processor(BatchSpanProcessor(memory, max_queue_size=600))
    export(replay(large_run(2000)), provider)
    provider.shutdown()
    assert len(memory.get_finished_spans()) == 2001


PARTLY = ExportTraceServiceResponse(partial_success={"rejected_spans": 2, "error_message": "Too old"})
TOLD = b"the collector rejected 2 of its spans: Too old."


def test_a_partial_success_is_told(serve):  # noqa: F811
    server = serve(lambda call: call.reply(PARTLY.SerializeToString(), content_type="application/x-protobuf"))
    assert TOLD in command("watch", "-", "--otel", stdin=large_run(3), env=environment(server.url)).stderr


def test_grpc_is_used_when_it_is_asked_for():
    requests = []

    class Receiver(trace_service_pb2_grpc.TraceServiceServicer):
        def Export(self, request, context):
            requests.append(request)
            return PARTLY

    server = grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Receiver(), server)
    url = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        env = environment(url) | {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}
        assert TOLD in command("watch", "-", "--otel", stdin=large_run(3), env=env).stderr
    finally:
        server.stop(None).wait()
    assert list(map(count_spans, requests)) == [4]


@pytest.mark.parametrize(
    ("setting", "code", "told"),
    [
        ({"OTEL_TRACES_EXPORTER": "none"}, 0, b""),
        ({"OTEL_SDK_DISABLED": "true"}, 0, b""),
        ({"OTEL_TRACES_EXPORTER": "pigeon"}, 2, b"no such exporter"),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}, 2, b"not one of: http/protobuf, grpc"),
        ({"OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "-1"}, 2, b"max_export_batch_size"),
    ],
)
def test_a_setting_that_sends_nothing(serve, setting, code, told):  # noqa: F811
    server = serve(lambda call: call.reply())
    done = command("watch", "-", "--otel", stdin=large_run(1), env=environment(server.url) | setting)
    assert (done.returncode, server.calls) == (code, [])
    assert told in done.stderr if told else not done.stderr
