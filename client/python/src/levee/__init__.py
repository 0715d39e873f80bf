"""This is the client of Levee. It sends events to servers, and gives their products as NumPy columns."""

from levee._concatenate import concatenate
from levee.chaining import chain_jobs
from levee.client import Client
from levee.coordinates import crystal_coordinates
from levee.decompression import decompress
from levee.events import Event, points
from levee.exceptions import CallError, InputError, LeveeError
from levee.folder import write_arrow, write_parquet
from levee.readers.hit_table import hits
from levee.records import ErrorRecord, Status
from levee.result import Result, Table
from levee.reweighting import Reweighting, reweight
from levee.root import write_root
from levee.servers import Tls
from levee.sets import ConditionsSet
from levee.stored import read_results

__all__ = [
    "CallError",
    "Client",
    "ConditionsSet",
    "ErrorRecord",
    "Event",
    "InputError",
    "LeveeError",
    "Result",
    "Reweighting",
    "Status",
    "Table",
    "Tls",
    "chain_jobs",
    "concatenate",
    "crystal_coordinates",
    "decompress",
    "hits",
    "points",
    "read_results",
    "reweight",
    "write_arrow",
    "write_parquet",
    "write_root",
]
