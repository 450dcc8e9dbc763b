"""HTTP requests."""

from functools import partial

import polars as pl

from flowtactic.logs import LogType, server_names

LOG = LogType(
    name="http",
    fields={
        # The Host header, which the client chooses. It may end in a port, or be an address.
        "host": pl.String,
        # Absent if the sensor saw only the reply.
        "method": pl.String,
    },
    # Log shippers add a `host` of their own to every row. Only a request has a method or a URI.
    recognised_by=(("host", "method"), ("host", "uri")),
    summarise=partial(server_names.summarise, field="host"),
    merge=server_names.merge,
)
