"""Evidence, and the scale that it is weighed on."""

from typing import NamedTuple

# Weights of evidence add up. From these totals a finding is a lead, an alert, and so on.
LEAD, ALERT, HIGH, CRITICAL = 2.0, 4.0, 6.0, 8.0
# The most that a finding can weigh and still be a lead.
LEAD_AT_MOST = 3.75
# The weights of supporting signs.
SLIGHT, WEAK, FAIR, CLEAR, STRONG = 0.25, 0.5, 0.75, 1.0, 1.5


class Evidence(NamedTuple):
    """A sentence, and how much it adds or takes away."""

    weight: float
    text: str


def evidence(*candidates: tuple[object, float, str]) -> tuple[Evidence, ...]:
    """Keep each (condition, weight, sentence) whose condition holds."""
    return tuple(Evidence(weight, text) for holds, weight, text in candidates if holds)
