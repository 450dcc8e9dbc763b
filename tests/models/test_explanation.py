import re

import pytest

from flowtactic.models.features import SIGNALS, in_words


@pytest.mark.parametrize(
    ("name", "value", "sentence"),
    [
        ("inbound", 1, None),
        ("outbound", 0, None),
        ("proto", "tcp", None),
        ("probe", 0, None),
        ("probe", 1, "every connection was a probe"),
        ("pace", None, None),
        ("pace", float("nan"), None),
        ("pace", 60, "connections were typically 60 seconds apart"),
        ("mean_sent", 0, None),
        ("steady", 0.07, None),
        ("answered_share", 1, None),
        ("answered_share", 0.1, "90% of connections went unanswered"),
        ("port_probes", 250, "the source probed 250 hosts on this port"),
    ],
)
def test_a_reason_is_something_that_the_flows_did(name, value, sentence):
    assert in_words(name, value) == sentence


@pytest.mark.parametrize("value", [0, 0.001, 0.4, 0.999, 1])
def test_no_reason_is_a_negation_or_a_zero(value):
    shares = [name for name in SIGNALS if name.endswith("_share")]
    for name in SIGNALS if value in (0, 1) else shares:
        assert not re.search(r"\b(not|no)\b|(^| )0[ %]", in_words(name, value) or "")
