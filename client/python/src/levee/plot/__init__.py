"""These functions draw results. Each takes a Result, and most also a stream of them, and gives a matplotlib Figure."""

from levee.plot.ecal import ecal_map
from levee.plot.ecal_clusters import cluster_display
from levee.plot.ecal_hits import energy_spectrum, occupancy_map, time_plot
from levee.plot.errors import error_counts
from levee.plot.tpc import tpc_display
from levee.plot.tpc_dedx import dedx_plot
from levee.plot.tpc_residuals import residual_plot
from levee.plot.tpc_spectrum import pt_spectrum

__all__ = [
    "cluster_display",
    "dedx_plot",
    "ecal_map",
    "energy_spectrum",
    "error_counts",
    "occupancy_map",
    "pt_spectrum",
    "residual_plot",
    "time_plot",
    "tpc_display",
]
