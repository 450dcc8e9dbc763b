"""For each kind of incident, the plot that shows whether it is what it seems."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from flowtactic import words
from flowtactic.behaviours import behaviour_of
from flowtactic.behaviours.finding import Row
from flowtactic.incidents.incident import Incident
from flowtactic.output.document import Figure
from flowtactic.schema import SECOND

_NAMED_PORTS = 16
_LONGEST = 12
_OUTCOMES = {"No answer": 8, "Refused": 1, "Answered": 2}


def plot_of(incident: Incident, sample: Sequence[Row], activity: Sequence[Row]) -> Figure:
    """`sample` is in order of rank, and `activity` in order of time."""
    flows = [flow for flow in sample if flow["own"]]
    match behaviour_of(incident.behaviour).plot:
        case "gaps" if gaps := _gaps(incident, flows):
            return gaps
        case "probes" if incident.port_count > 1:
            return _ports(incident, flows)
        case "probes" | "hosts":
            return _hosts(incident, flows)
        case "sizes" | "login":
            return _sizes(incident, sample)
        case "sessions":
            return _sessions(flows[:_LONGEST])
        case "bytes":
            return _bars(activity, "Bytes", {"sent": "Sent", "received": "Received"})
    return _bars(activity, "Connections", {"flows": "Connections"})


def milliseconds(time: int) -> int:
    """Plotly reads a number on a date axis in the viewer's time zone; report.js undoes that."""
    return time // 1000


def _layout(title: str, **yaxis: object) -> dict[str, Any]:
    return {
        "xaxis": {"type": "date", "title": {"text": "UTC"}},
        "yaxis": {"title": {"text": title}, **yaxis},
    }


def _dots(
    name: str, flows: Sequence[Row], values: Sequence[object], colour: int = 1, size: int = 6
) -> dict[str, Any]:
    return {
        "name": name,
        "mode": "markers",
        "x": [milliseconds(flow["time"]) for flow in flows],
        "y": values,
        "marker": {"color": f"var(--series-{colour})", "size": size, "opacity": 0.8},
    }


def _part(incident: Incident, flows: Sequence[Row]) -> str:
    whole = len(flows) >= incident.flow_count
    return "" if whole else f" (a sample of {len(flows):,} in {incident.flow_count:,})"


def _gaps(incident: Incident, flows: Sequence[Row]) -> Figure | None:
    def caller(flow: Row) -> tuple[str, str]:
        # A beacon that was followed by name changes its address.
        return flow["orig_h"], "" if incident.targets_named else flow["resp_h"]

    busiest = [pair for pair, _ in Counter(map(caller, flows)).most_common(1)]
    calls = [flow for flow in flows if caller(flow) in busiest]
    if len(calls) < 3:
        return None
    gaps = [
        round((after["time"] - before["time"]) / SECOND, 2) for before, after in pairwise(calls)
    ]
    # One long pause would flatten every other gap.
    spread = max(gaps) > 20 * sorted(gaps)[len(gaps) // 2] > 0
    axis = {"type": "log"} if spread else {"range": [0, round(1.15 * max(gaps), 2)]}
    which = "" if len(calls) == incident.flow_count else f"the first {len(calls):,} "
    return Figure(
        [_dots("Gap", calls[1:], gaps)],
        _layout("Seconds since the last", **axis),
        f"Gaps between {which}connections. A timer makes a level band.",
    )


def outcome(flow: Row) -> str:
    if flow["conn_state"] == "REJ":
        return "Refused"
    return "Answered" if flow["answered"] or flow["received"] else "No answer"


def _by_outcome(flows: Sequence[Row], value: Callable[[Row], object]) -> list[dict[str, Any]]:
    groups = defaultdict(list)
    for flow in flows:
        groups[outcome(flow)].append(flow)
    return [
        _dots(name, groups[name], list(map(value, groups[name])), colour)
        for name, colour in _OUTCOMES.items()
        if name in groups
    ]


def _ports(incident: Incident, flows: Sequence[Row]) -> Figure:
    probes = [flow for flow in flows if flow["proto"] in ("tcp", "udp") and flow["resp_p"]]
    ports = sorted({flow["resp_p"] for flow in probes})
    named = {"type": "category", "categoryarray": ports}
    layout = _layout("Port", **(named if len(ports) <= _NAMED_PORTS else {"type": "log"}))
    return Figure(
        _by_outcome(probes, lambda flow: flow["resp_p"]),
        layout | {"showlegend": True},
        f"The ports that were probed{_part(incident, flows)}",
    )


def _hosts(incident: Incident, flows: Sequence[Row]) -> Figure:
    in_turn = dict.fromkeys(flow["resp_h"] for flow in sorted(flows, key=lambda each: each["time"]))
    return Figure(
        _by_outcome(flows, lambda flow: flow["resp_h"]),
        _layout("", type="category", categoryarray=list(in_turn)) | {"showlegend": True},
        f"The hosts that were reached{_part(incident, flows)}",
    )


def _sizes(incident: Incident, sample: Sequence[Row]) -> Figure:
    def dots(name: str, flows: list[Row], colour: int, size: int) -> dict[str, Any]:
        return _dots(name, flows, [each["sent"] + each["received"] for each in flows], colour, size)

    own = [flow for flow in sample if flow["own"]]
    if behaviour_of(incident.behaviour).plot == "login":
        before = [flow for flow in sample if not flow["own"]]
        traces = [dots("Earlier sessions", before, 1, 6), dots("The login", own, 2, 13)]
        return Figure(traces, _layout("Bytes", type="log"), "The login, beside the earlier guesses")
    return Figure(
        [dots("Session", own, 1, 6)],
        _layout("Bytes", rangemode="tozero"),
        f"The size of each session{_part(incident, own)}. Failed logins are all alike.",
    )


def _sessions(flows: Sequence[Row]) -> Figure:
    times: list[int | None] = []
    rows: list[int | None] = []
    for row, flow in enumerate(sorted(flows, key=lambda each: each["time"]), 1):
        times += [milliseconds(flow["time"]), milliseconds(flow["time"] + flow["duration"]), None]
        rows += [row, row, None]
    trace = {"name": "Open", "mode": "lines+markers", "x": times, "y": rows, "line": {"width": 6}}
    layout = _layout("Connection", dtick=1, range=[len(flows) + 0.7, 0.3])
    return Figure([trace], layout, "When the longest connections were open")


def _bars(activity: Sequence[Row], what: str, series: dict[str, str]) -> Figure:
    step = activity[0]["step"] if activity else SECOND
    traces = [
        {
            "type": "bar",
            "name": name,
            "x": [milliseconds(row["since"]) for row in activity],
            "y": [row[column] for row in activity],
            "offset": 0,
            "width": 0.9 * milliseconds(step),
        }
        for column, name in series.items()
    ]
    layout = _layout(what, exponentformat="SI") | {"barmode": "stack"}
    every = {SECOND: "second", 60 * SECOND: "minute"}.get(step) or words.span(step / SECOND)
    return Figure(traces, layout, f"{what} in each {every}, by when a connection began")
