"""The kernels' sources stay fit for AMD's GPUs, whose compiler is too slow to run on every change."""

import re

import pytest

from programs import ROOT

KERNELS = ROOT / "kernels"

REMOVED_IN_ROCM_7 = re.compile(r"__AMDGCN_WAVEFRONT_SIZE|(constexpr|static_assert)\b[^;{]*\bwarpSize\b")
ONE_VENDORS = re.compile(
    r"__CUDA|__HIP|\bLEVEE_WITH_|\b(cuda|hip)[A-Z_]|<(cuda|hip|cub|rocprim)\b|\b(threadIdx|blockIdx|blockDim|warpSize)\b"
    r"|\b__(shfl|ballot|sync|popc|clz|ffs|device__|global__|shared__)"
)
LITERAL_WIDTH = re.compile(
    r"\b(rank_in_warp|warp|index)\(\) *([%/<>^*+-]|[<>=]=) *(31|32|63|64)\b|\bindex\(\) *(>> *[56]|& *(31|63))\b"
    r"|\bkThreads */ *(32|64)\b|\bShuffle\([^;]*, *(31|63)\)|\buint32_t\b[^;,]*[=(] *thread\.Ballot\("
)


def lines_with(pattern, *, in_device_layer):
    files = [path for path in KERNELS.rglob("*") if path.suffix in {".h", ".cc", ".cu", ".cuh"}]
    assert files
    return [
        f"{path.relative_to(KERNELS)}:{number}: {line.strip()}"
        for path in files
        if in_device_layer or not path.is_relative_to(KERNELS / "device")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if pattern.search(line.partition("//")[0])
    ]


def test_nothing_takes_the_wavefronts_width_from_the_compiler():
    assert lines_with(REMOVED_IN_ROCM_7, in_device_layer=True) == []


def test_only_the_device_layer_knows_a_vendor():
    assert lines_with(ONE_VENDORS, in_device_layer=False) == []


def test_no_kernel_spells_out_a_warps_width():
    assert lines_with(LITERAL_WIDTH, in_device_layer=True) == []


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        (REMOVED_IN_ROCM_7, "#if __AMDGCN_WAVEFRONT_SIZE__ == 64"),
        (REMOVED_IN_ROCM_7, "static constexpr int kWarp = warpSize;"),
        (ONE_VENDORS, "#if defined(__CUDA_ARCH__)"),
        (ONE_VENDORS, "sum += __shfl_down_sync(0xffffffff, sum, 1);"),
        (LITERAL_WIDTH, "const uint32_t warp = thread.index() >> 5;"),
        (LITERAL_WIDTH, "if (thread.rank_in_warp() == 31) total = sum;"),
        (LITERAL_WIDTH, "std::array<uint32_t, kThreads / 32> sums;"),
        (LITERAL_WIDTH, "const uint32_t votes = thread.Ballot(kept);"),
    ],
)
def test_the_patterns_see_the_usual_mistakes(pattern, line):
    assert pattern.search(line)
