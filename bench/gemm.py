"""The section that times matrix products against the OpenBLAS that SciPy brings."""

import os
from collections.abc import Sequence
from pathlib import Path

import scipy

from bench.cases import MESHRUN, call
from bench.section import Figures, Section, print_row
from bench.timing import Settings

# As bench/kernels/products.c reads them.
SQUARES = [f"{real},{n},{n},{n},NN,warm" for real in ("f32", "f64") for n in (16, 64, 256, 2048)]
LAYERS = ["2304,768", "768,768", "3072,768", "768,3072"]
PREFILL = [f"f32,256,{layer},NN,cold" for layer in LAYERS]
ATTENTION = ["f32,256,256,64,NT,warm", "f32,256,64,256,NN,warm"]
DECODING = [*(f"f32,1,{layer},NN,cold" for layer in LAYERS), "f32,1,50257,768,NT,cold"]
TRAINING = [
    f"f32,{sizes},warm"
    for sizes in (
        *("512,1024,256,NN", "512,256,1024,NN", "512,256,1024,NT", "512,4096,256,NT"),
        *("256,1024,512,TN", "1024,256,512,TN", "4096,256,512,TN"),
    )
]
FEW_ROWS = [f"f32,{rows},3072,768,{order},cold" for order in ("NN", "NT") for rows in (4, 16)]
PRODUCTS = [*SQUARES, *PREFILL, *ATTENTION, *DECODING, *TRAINING, *FEW_ROWS]


def find_openblas() -> str:
    """SciPy's is newer than the system's."""
    bundled = Path(scipy.__file__).parent.with_name("scipy.libs").glob("libscipy_openblas*.so")
    return str(next(bundled, "libopenblas.so.0"))


def choose_best_kernels() -> None:
    """OpenBLAS falls back on old kernels for a CPU that it does not know, or if it is told to."""
    flags = Path("/proc/cpuinfo").read_text().split()
    if "avx512dq" in flags and os.environ.get("MESHRUN_ISA") != "avx2":
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"
    elif "avx2" in flags:
        os.environ["OPENBLAS_CORETYPE"] = "Haswell"


def measure_products(names: Sequence[str], settings: Settings) -> Figures:
    """Each round is a new process, in case the system put two threads of one on the same core."""
    choose_best_kernels()
    program = MESHRUN.with_name("bench_products")
    arguments = [find_openblas(), str(settings.threads), *names]
    rounds = [call(program, *arguments).decode().splitlines() for _ in range(settings.rounds)]
    print(rounds[0][0])
    print_row("GFLOP/s", "meshrun", "OpenBLAS", "ratio")
    figures: Figures = {}
    for row, name in enumerate(names, 1):
        ours, theirs = (max(float(lines[row].split()[side]) for lines in rounds) for side in (1, 2))
        figures[name] = {"meshrun_gflops": ours, "openblas_gflops": theirs, "run": ours / theirs}
        print_row(name, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}")
    return figures


SECTIONS = [Section("gemm", PRODUCTS, measure_products)]
