"""The client of Levee: events in, NumPy columns and error records out."""

from levee.client import Client
from levee.events import Event, points
from levee.exceptions import CallError, InputError, LeveeError
from levee.readers.hit_table import hits
from levee.records import ErrorRecord, Status
from levee.result import Result, Table
from levee.reweighting import Reweighting, reweight
from levee.root import write_root
from levee.servers import Tls

__all__ = [
    "CallError",
    "Client",
    "ErrorRecord",
    "Event",
    "InputError",
    "LeveeError",
    "Result",
    "Reweighting",
    "Status",
    "Table",
    "Tls",
    "hits",
    "points",
    "reweight",
    "write_root",
]
