import polars as pl
import pytest
from readers.logs import FLOWS

from flowtactic.errors import InputError
from flowtactic.schema import FLOW
from flowtactic.training.label_file import apply_labels, read_label_file


def attacks(tmp_path, text):
    (path := tmp_path / "labels.csv").write_text(text)
    labels = apply_labels(pl.DataFrame(FLOWS, FLOW), read_label_file(path))["label"]
    return (labels == "malicious").arg_true().to_list()


@pytest.mark.parametrize(
    ("text", "covered"),
    [
        ("host\n", []),
        ("host,note\n10.0.0.9,x\nFD00::5\n", [1, 2]),
        ("host,port\n10.0.0.5,23.0\n", [1]),
        ("host,peer\n203.0.113.9,10.0.0.5\n", [0]),
        ("host,start,end\n10.0.0.5,2024/03/03,3.3.2024\n", [0, 1]),
        ("host,start,end\n10.0.0.5,1709460001,2024-03-03\n", [1]),
        ("host,end\n10.0.0.5,2024-03-03 12:00:01+02:00\n", [0]),
    ],
)
def test_the_flows_that_a_row_covers(tmp_path, text, covered):
    assert attacks(tmp_path, text) == covered


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("10.0.0.5,,45354.4166", "start '45354.4166' is not a time like"),
        ("10.0.0.5,65536,", "port '65536' is not a port"),
        (",23,", "host '' is not an IP address"),
        ("10.0.0.5,,,more", "the row has more fields"),
    ],
)
def test_a_wrong_row_is_named(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"labels.csv:2: {cause}"):
        attacks(tmp_path, f"host,port,start\n{row}\n")
