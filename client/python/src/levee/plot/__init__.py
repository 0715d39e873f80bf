"""Pictures of results. Each function takes a Result or a `Client.stream`, and gives a matplotlib Figure."""

from levee.plot.ecal import ecal_map
from levee.plot.ecal_clusters import cluster_display
from levee.plot.errors import error_counts
from levee.plot.tpc import tpc_display
from levee.plot.tpc_dedx import dedx_plot
from levee.plot.tpc_residuals import residual_plot

__all__ = ["cluster_display", "dedx_plot", "ecal_map", "error_counts", "residual_plot", "tpc_display"]
