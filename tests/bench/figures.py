"""The figures that Levee is judged by, each with its peer, its target and the hardware's floor."""

from collections.abc import Callable
from dataclasses import dataclass

# A figure of the same run, by the benchmark's name and the start of its line.
Lookup = Callable[[str], float]
GB = 1e9
POINTS = "points/g g > t t~, the library"


@dataclass(frozen=True)
class Figure:
    title: str
    unit: str
    key: str
    peer: float | str | None = None  # A figure that was measured once, or the key of a figure of this run.
    target: float | None = None
    floor: Callable[[Lookup], float] | None = None
    other_workload: str | None = None  # The key of the same figure for other input. The worse of the two counts.

    @property
    def is_cost(self) -> bool:
        return self.unit in ("us", "ms", "us/event", "ns", "GiB", "times")


def memory(get: Lookup) -> float:
    return GB * get("hardware/device memory")


def bus(get: Lookup) -> float:
    return GB * get("hardware/bus, to the device")


# The FP32 additions, multiplications and fused multiply-adds that each stage executes for one of the reference events.
# They are the sums of Nsight Compute's smsp__sass_thread_inst_executed_op_{fadd,fmul,ffma}_pred_on over its kernels.
ECAL_FIT_INSTRUCTIONS = 18.8e6
ECAL_TIMING_INSTRUCTIONS = 21.5e6


def ecal(table: str, instructions: float, peers: list[float | None], targets: list[float | None]) -> list[Figure]:
    def size(get: Lookup) -> float:
        return get(f"ecal/{table}, input")

    def on_device(get: Lookup) -> float:
        moving = (size(get) + get(f"ecal/{table}, products")) / memory(get)
        # The hardware's rate counts a fused multiply-add as two operations, and any other instruction takes as long.
        computing = 2 * instructions / (1e12 * get("hardware/FP32"))
        return 1 / max(moving, computing)

    def one_core(get: Lookup) -> float:
        return 1e3 * size(get) / GB / get("hardware/host memory")

    rows: list[tuple[str, str, str, Callable[[Lookup], float]]] = [
        ("on the device", "events/s", "data on the device", on_device),
        ("host to host", "events/s", "host to host", lambda get: bus(get) / size(get)),
        ("one event, host to host", "us", "one event", lambda get: get("hardware/120 kB")),
        ("one CPU core", "ms", "one CPU core", one_core),
    ]
    figures = []
    for (title, unit, line, floor), peer, target in zip(rows, peers, targets, strict=True):
        varied = None if floor is one_core else f"ecal/{table}, varied events, {line}"
        figures.append(Figure(f"ECAL `{table}`, {title}", unit, f"ecal/{table}, {line}", peer, target, floor, varied))
    return figures


def tcp(prefix: str) -> Callable[[Lookup], float]:
    return lambda get: get(prefix + "plain TCP")


def delay(case: str) -> list[Figure]:
    return [
        Figure(f"One caller, {case}, {ms} ms away", "%", f"delay/{case}/{ms} ms, share of the lesser", target=80)
        for ms in (0.2, 2, 20)
    ]


def grpc(table: str, share: float, cpu: float | None, extra_us: float | None) -> list[Figure]:
    many, one = f"grpc/{table}, 16 a request/", f"grpc/{table}, 1 a request/"
    return [
        Figure(f"ECAL `{table}`, through gRPC", "events/s", many + "levee", many + "raw echo", floor=tcp(many)),
        Figure("that, of the echo", "%", many + "share", target=share),
        Figure("the server's CPU time", "us/event", many + "CPU, both", many + "CPU, raw", floor=tcp(many + "CPU, ")),
        Figure("that, against the echo's", "times", many + "CPU against the echo, both", target=cpu),
        Figure(f"ECAL `{table}`, one event through gRPC", "us", one + "levee", one + "raw echo", floor=tcp(one)),
        Figure("that, more than the echo", "us", one + "more", target=extra_us),
    ]


def frame_ms(rate: Callable[[Lookup], float]) -> Callable[[Lookup], float]:
    return lambda get: 1e3 * get("tpc/32 orbits, to clusters/input") / rate(get)


# The instructions that the TPC's kernels execute for the baseline frame, counted for each thread. They are the sums of
# Nsight Compute's smsp__thread_inst_executed. Most work on integers, so all kinds count.
TPC_CLUSTERS_INSTRUCTIONS = 157e9
TPC_CHAIN_INSTRUCTIONS = 360e9
TPC_DECOMPRESSION_INSTRUCTIONS = 157e9
# An H100 does 65 TFLOP/s in FP32, where a fused multiply-add counts twice. No instruction is faster.
INSTRUCTIONS_PER_MS = 32.5e9


def computing_ms(instructions: float) -> Callable[[Lookup], float]:
    return lambda _: instructions / INSTRUCTIONS_PER_MS


def process(name: str, title: str, peers: tuple[float, float, float], target: float) -> list[Figure]:
    def millions(rate: Callable[[Lookup], float]) -> Callable[[Lookup], float]:
        return lambda get: rate(get) / get(f"matrix-element/{name}, input") / 1e6

    line = f"matrix-element/{name}, compiled, {131072 if name == 'gg_ttgg' else 1000000} points, "
    kernels, host, core = peers
    return [
        Figure(f"`{title}`, kernels", "M/s", line + "kernels", kernels, target, millions(memory)),
        Figure(f"`{title}`, host to host", "M/s", line + "host to host", host, host, millions(bus)),
        Figure(f"`{title}`, one AVX2 core", "k/s", f"matrix-element/{name}, one core, AVX2", core, 2 * core),
    ]


FIGURES = [
    *ecal("digis", 0, [148_000, 42_400, None, 1.29], [3_500_000, 250_000, None, 0.2]),
    *ecal("amplitudes", ECAL_FIT_INSTRUCTIONS, [10_300, 6_600, 860, 27.4], [450_000, 100_000, 300, 5]),
    *ecal(
        "rechits",
        ECAL_FIT_INSTRUCTIONS + ECAL_TIMING_INSTRUCTIONS,
        [None, None, None, 53.7],
        [260_000, None, 120, None],
    ),
    *ecal("superclusters", ECAL_FIT_INSTRUCTIONS, [None] * 4, [110_000, None, None, None]),
    *ecal("clusters", ECAL_FIT_INSTRUCTIONS + ECAL_TIMING_INSTRUCTIONS, [None] * 4, [110_000, None, None, None]),
    *grpc("digis", 80, None, 250),
    *grpc("amplitudes", 95, 1.1, 60),
    Figure("ECAL `rechits`, through gRPC", "events/s", "grpc/to rechits"),
    Figure("ECAL `superclusters`, through gRPC", "events/s", "grpc/to superclusters"),
    Figure("that, against `rechits`", "times the rate", "grpc/against rechits", target=1.3),
    Figure("`levee submit` of `rechits` to Arrow in memory", "events/s", "submit/to memory", "submit/the library"),
    Figure("that, of the C++ library", "%", "submit/share", target=50),
    Figure("The same, to a disk", "events/s", "submit/to the disk", floor=lambda get: get("submit/plain write")),
    *delay("many ECAL events"),
    *delay("one large reduction"),
    Figure(
        "ECAL `amplitudes`, through shared memory",
        "events/s",
        "shared-memory/events that lie",
        floor=lambda get: bus(get) / get("ecal/amplitudes, input"),
    ),
    Figure("The same, if the library has to copy", "events/s", "shared-memory/events that the library"),
    Figure("ECAL `sums`, through shared memory, with a plain set", "events/s", "intervals/a plain set"),
    Figure("The same, with a new interval each second", "events/s", "intervals/a new laser"),
    Figure("The same, with a pulse covariance for each crystal", "events/s", "intervals/a pulse covariance"),
    Figure("Device memory of the default configuration", "GiB", "grpc/device memory"),
    Figure("Allocations since ready", "times", "grpc/allocations", target=0),
    Figure(
        "TPC `clusters`, kernels",
        "ms",
        "tpc/32 orbits, to clusters/kernels",
        174,
        16,
        computing_ms(TPC_CLUSTERS_INSTRUCTIONS),
    ),
    Figure("TPC `clusters`, host to host", "ms", "tpc/32 orbits, to clusters/host to host", floor=frame_ms(bus)),
    Figure("that, against the copy in", "times", "tpc/32 orbits, to clusters/against", target=1.5),
    Figure("TPC `clusters`, through shared memory", "ms", "frames/clusters, shared memory", floor=frame_ms(bus)),
    Figure("TPC `clusters`, through gRPC, one connection", "ms", "frames/clusters, one connection"),
    Figure(
        "TPC `clusters`, through gRPC, eight connections",
        "ms",
        "frames/clusters, eight connections",
        "frames/bare gRPC",
        floor=tcp("frames/"),
    ),
    Figure("that, against host to host plus the bare transfer", "times", "frames/against", target=1.15),
    Figure(
        "TPC whole chain, kernels",
        "ms",
        "tpc/32 orbits, to compressed/kernels",
        floor=computing_ms(TPC_CHAIN_INSTRUCTIONS),
    ),
    Figure("TPC whole chain, host to host", "ms", "tpc/32 orbits, to compressed/host to host", 677, 67, frame_ms(bus)),
    Figure("TPC whole chain of `tiny`, host to host", "ms", "tpc/tiny, to compressed/host to host", target=1),
    Figure("TPC whole chain of 7 GB, through shared memory", "ms", "large-frame/whole chain, later", target=3000),
    Figure(
        "`tpc-decompress`, kernels",
        "ms",
        "tpc/32 orbits, decompression/kernels",
        floor=computing_ms(TPC_DECOMPRESSION_INSTRUCTIONS),
    ),
    Figure("`tpc-decompress`, host to host", "ms", "tpc/32 orbits, decompression/host to host"),
    Figure("TPC decompression on all CPU cores", "ms", "tpc/32 orbits, decompression/the library", target=1000),
    Figure(
        "TPC whole chain with a map, the field and dE/dx, against without", "times", "tpc/real detector", target=1.3
    ),
    Figure("TPC whole chain, device memory", "GiB", "tpc/32 orbits, to compressed/device memory"),
    Figure("TPC `clusters` of `dense`, one CPU core", "ms", "tpc/dense, one core, to clusters/host", 1342, 300),
    Figure("TPC `clusters` of `pp`, one CPU core", "ms", "tpc/pp, one core, to clusters/host", 2423, 150),
    Figure("TPC whole chain of `dense`, one CPU core", "ms", "tpc/dense, one core, to compressed/host", 2480, 1200),
    *process("gg_tt", "g g > t t~", (465, 62, 280), 1400),
    Figure("`g g > t t~`, a point from the C++ library", "ns", POINTS, POINTS + ", echo"),
    Figure("that, against the echo", "times", POINTS + ", ratio", target=1.5),
    Figure("`g g > t t~`, a point from NumPy", "ns", "numpy_points/g g > t t~, from NumPy", POINTS + ", echo"),
    *process("gg_ttg", "g g > t t~ g", (52.3, 29, 48), 150),
    *process("gd_ttwu", "g d > t t~ w- u", (84.2, 35, 64), 170),
    *process("gg_ttgg", "g g > t t~ g g", (1.6, 1.57, 3.8), 16),
    Figure("`g g > t t~ g g g`, kernels", "M/s", "matrix-element/gg_ttggg, compiled, 8192 points, kernels", target=0.4),
    Figure("`levee reweight`, plain text", "events/s", "reweight/plain text, one card", target=100_000),
    Figure("Reduction of 2^28 floats", "GB/s", "reduce/Levee", "reduce/cub"),
    Figure("that, of CUB", "%", "reduce/share", target=95),
]

# The arguments that time only the kernels, and the figures to compare with the build that has no guards.
GUARDED = {
    "ecal": (
        ["--tables", "digis,amplitudes,rechits", "--rows", "device", "--workloads", "usual"],
        [f"{table}, data" for table in ("digis", "amplitudes", "rechits")],
    ),
    "tpc": (["FRAME", "32"], ["32 orbits, to clusters/kernels", "32 orbits, to compressed/kernels"]),
    "matrix-element": (
        ["compiled, 1000000 points, kernels"],
        [f"{name}, compiled" for name in ("gg_tt", "gg_ttg", "gd_ttwu")],
    ),
    "reduce": ([], ["Levee"]),
}
