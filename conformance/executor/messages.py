"""Messages between the client and the processes that it starts, which may run another Python."""

from __future__ import annotations

import io
import os
import pickle
import socket
from multiprocessing.connection import Connection
from typing import Any

from zerodim.conformance.executor.protocol import Raised, SeenTensor, Snapshot
from zerodim.reference.case import Case, ListOf, Ref, Step, Symbol, TensorInput

_PICKLE_PROTOCOL = 4
"""Pinned, since `Connection.send` would take the default of each side's Python."""


def _as_plain_tuple(record: tuple[object, ...]) -> tuple[object, ...]:
    return tuple.__new__, (type(record), record[:])


_FREQUENT: dict[type, Any] = dict.fromkeys(
    (Case, Step, Ref, Symbol, ListOf, TensorInput, Snapshot, SeenTensor, Raised), _as_plain_tuple
)
"""These records then load without a call of Python code, which is faster."""


def send(channel: Connection, message: object) -> None:
    buffer = io.BytesIO()
    pickler = pickle.Pickler(buffer, _PICKLE_PROTOCOL)
    pickler.dispatch_table = _FREQUENT
    pickler.dump(message)
    channel.send_bytes(buffer.getbuffer())


def socket_of(channel: Connection) -> socket.socket:
    """To pass descriptors. `send_handle` would acknowledge them in some Pythons and not in all."""
    own = socket.socket(fileno=os.dup(channel.fileno()))
    own.setblocking(True)
    return own
