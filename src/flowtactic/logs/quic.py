"""QUIC handshakes."""

from functools import partial

import polars as pl

from flowtactic.logs import LogType, server_names

LOG = LogType(
    name="quic",
    fields={
        # Absent if the client sent none, or the sensor missed its hello. It can be forged.
        "server_name": pl.String,
    },
    recognised_by=(("server_name", "client_initial_dcid"),),
    summarise=partial(server_names.summarise, field="server_name"),
    merge=server_names.merge,
)
