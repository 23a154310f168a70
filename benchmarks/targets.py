"""What is measured, and how good Guarita has to be at it. Less is better in every measure."""

from dataclasses import dataclass

GATEWAYS = ("tensorzero", "portkey", "litellm")
FRAMEWORKS = ("openai-agents", "langchain", "pydantic-ai")

NAMES = {
    "guarita": "Guarita",
    "tensorzero": "TensorZero",
    "portkey": "Portkey",
    "litellm": "LiteLLM",
    "openai-agents": "openai-agents",
    "langchain": "LangChain",
    "pydantic-ai": "pydantic-ai",
}


@dataclass(frozen=True)
class Measure:
    part: str
    title: str
    unit: str


MEASURES = {
    "small": Measure("Gateway", "Small request", "CPU µs"),
    "large": Measure("Gateway", "Large request", "CPU µs"),
    "burst": Measure("Gateway", "Burst stream", "CPU µs"),
    "paced": Measure("Gateway", "Paced event", "CPU µs"),
    "p50": Measure("Gateway", "Added latency, p50", "µs"),
    "p99": Measure("Gateway", "Added latency, p99", "µs"),
    "memory": Measure("Gateway", "Idle memory", "MB"),
    "start": Measure("Gateway", "Time to first answer", "ms"),
    "peak": Measure("Slow streams", "Peak memory", "MB"),
    "dropped": Measure("Slow streams", "Dropped", "streams"),
    "tools3": Measure("Runtime", "Run with 3 tools", "CPU µs"),
    "tools30": Measure("Runtime", "Run with 30 tools", "CPU µs"),
    "steps20": Measure("Runtime", "Run of 20 steps", "CPU µs"),
    "streamed": Measure("Runtime", "Streamed run", "CPU µs"),
    "sqlite": Measure("Runtime", "Run with SQLite", "CPU µs"),
    "import": Measure("Runtime", "Import", "ms"),
}


@dataclass(frozen=True)
class Ratio:
    """The best of `peers` must need at least `times` what Guarita needs."""

    measure: str
    peers: tuple[str, ...]
    times: float


RATIOS = [
    Ratio("small", GATEWAYS, 1),
    Ratio("large", GATEWAYS, 4),
    Ratio("burst", GATEWAYS, 2),
    Ratio("paced", GATEWAYS, 1),
    *(Ratio(measure, ("litellm",), 25) for measure in ("small", "large", "burst", "paced")),
    Ratio("p50", ("tensorzero",), 1 / 1.5),
    Ratio("memory", ("litellm",), 4),
    Ratio("start", ("litellm",), 6),
    *(Ratio(measure, FRAMEWORKS, 3) for measure in ("tools3", "tools30", "steps20", "streamed")),
    Ratio("sqlite", FRAMEWORKS, 8),
    Ratio("import", FRAMEWORKS, 2),
]

CEILINGS = {"peak": 500, "dropped": 0}
