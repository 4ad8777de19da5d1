"""Runs as OpenTelemetry traces, named by the GenAI semantic conventions."""

import logging
import os
import time
from collections.abc import Callable
from typing import Any

from progress_adapters.extras import needing
from progress_core import RunView, Stage

with needing("otel", "OpenTelemetry"):
    from opentelemetry import context, trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    from progress_adapters.otel.collector import Collector

__all__ = ["export"]

_BATCH = 512  # the SDK's own
_STALLED_SECONDS = 3  # a collector that takes longer is not waited for again
_EPOCH_TIMES = 1e9  # a smaller time counts from the stream's own start
_OPERATIONS = {"tool": ("execute_tool", "gen_ai.tool.name"), "agent": ("invoke_agent", "gen_ai.agent.name")}
# By how the model's name starts, or else the dialect's.
_PROVIDERS = {
    ("claude", "anthropic"): "anthropic",
    ("gpt", "o1", "o3", "o4", "codex", "openai"): "openai",
    ("gemini",): "gcp.gemini",
    ("deepseek",): "deepseek",
    ("grok",): "x_ai",
    ("mistral", "codestral", "devstral"): "mistral_ai",
}


def export(
    view: RunView, tracer_provider: trace.TracerProvider | None = None, *, details: bool = False
) -> None:
    """Record a span for a run that has ended, and one beneath it for each stage.

    They go to `tracer_provider`, else to the global one, else over OTLP as the `OTEL_*` variables say. The
    parent is the current span, or else `TRACEPARENT`. Stages' details and the error's message may quote a
    prompt, so they leave only with `details`. The text and the result never do.
    """
    if not view.ended:
        raise ValueError("The run has not ended. Export its final view.")
    provider = tracer_provider or trace.get_tracer_provider()
    if isinstance(provider, trace.ProxyTracerProvider):  # the application has set none up
        collector = Collector()
        record(view, collector.provider, details)
        if problem := collector.close():
            logging.getLogger(__name__).warning("The run's trace is not whole: %s.", problem)
    else:
        record(view, provider, details, make_room=_flushing(provider))


def _flushing(provider: trace.TracerProvider) -> Callable[[], None]:
    """What to call for each span, so that the queue of an application's provider does not overflow."""
    size = os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE", "")
    batch = min(max(int(size) - 1, 1), _BATCH) if size.isdecimal() else _BATCH
    unflushed, is_stalled = 0, False

    def make_room() -> None:
        nonlocal unflushed, is_stalled
        unflushed += 1
        if unflushed >= batch and not is_stalled and (flush := getattr(provider, "force_flush", None)):
            began = time.monotonic()
            flush()
            unflushed, is_stalled = 0, time.monotonic() - began > _STALLED_SECONDS

    return make_room


def record(
    view: RunView, provider: trace.TracerProvider, details: bool, make_room: Callable[[], None] = lambda: None
) -> None:
    tracer = provider.get_tracer("agent-progress")
    end = max(filter(None, (view.started_at, view.ended_at, *(s.ended_at for s in view.stages))), default=0)
    shift = 0 if _EPOCH_TIMES < end < 10 * _EPOCH_TIMES else time.time() - end

    def nanoseconds(*times: float | None) -> int:
        return max(int((next((at for at in times if at is not None), end) + shift) * 1e9), 0)

    run = tracer.start_span(
        "invoke_agent",
        _parent(),
        attributes=_sent(_run_attributes(view)),
        start_time=nanoseconds(view.started_at),
    )
    spans: dict[str | None, trace.Span] = {None: run}
    for stage in view.stages:
        name, attributes = _stage_span(stage, view, details)
        span = spans[stage.key] = tracer.start_span(
            name,
            trace.set_span_in_context(spans[stage.parent]),
            attributes=_sent(attributes),
            start_time=nanoseconds(stage.started_at, stage.ended_at),
        )
        if stage.status == "failed":
            span.set_status(trace.StatusCode.ERROR)
        span.end(nanoseconds(stage.ended_at))
        make_room()
    if view.error is None:
        run.set_status(trace.StatusCode.OK)
    elif view.status in ("failed", "incomplete"):
        run.set_attribute("error.type", view.error.code)
        run.set_status(trace.StatusCode.ERROR, view.error.message if details else None)
    run.end(nanoseconds())


def _parent() -> context.Context | None:
    if trace.get_current_span().get_span_context().is_valid:
        return None
    carrier = {name: os.environ.get(name.upper(), "") for name in ("traceparent", "tracestate")}
    return TraceContextTextMapPropagator().extract(carrier)


def _run_attributes(view: RunView) -> dict[str, Any]:
    usage = view.usage
    return {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": _provider_name(view),
        "gen_ai.conversation.id": view.session_id,
        "gen_ai.request.model": view.model,
        "gen_ai.usage.input_tokens": usage and usage.input_tokens,
        "gen_ai.usage.output_tokens": usage and usage.output_tokens,
        "agent_progress.usage.cost_usd": usage and usage.cost_usd,
        "agent_progress.run_id": view.run_id,
        "agent_progress.dialect": view.dialect,
        "agent_progress.status": view.status,
        "agent_progress.warnings": [warning.code for warning in view.warnings] or None,
    }


def _stage_span(stage: Stage, view: RunView, details: bool) -> tuple[str, dict[str, Any]]:
    attributes = {
        "gen_ai.conversation.id": view.session_id,
        "error.type": "_OTHER" if stage.status == "failed" else None,
        "agent_progress.status": stage.status,
        "agent_progress.stage.kind": stage.kind,
        "agent_progress.stage.subject": stage.subject,
        "agent_progress.stage.attempt": stage.attempt,
        "agent_progress.stage.detail": stage.detail if details else None,
    }
    if stage.kind not in _OPERATIONS:
        return stage.label, attributes
    operation, name_key = _OPERATIONS[stage.kind]
    return f"{operation} {stage.label}", attributes | {
        "gen_ai.operation.name": operation,
        "gen_ai.provider.name": _provider_name(view) if stage.kind == "agent" else None,
        name_key: stage.label,
    }


def _provider_name(view: RunView) -> str:
    """The conventions require one."""
    for name in (view.model or "").rpartition("/")[2].lower(), view.dialect or "":
        for starts, provider in _PROVIDERS.items():
            if name.startswith(starts):
                return provider
    return "unknown"


def _sent(attributes: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if value is not None}
