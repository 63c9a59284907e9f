"""Fits the polynomials of src/compiler/scalar and writes its coefficients.h and coefficients.c.

Run it from the repository's root, with mpmath installed, and then clang-format on the two files.
Each polynomial is the shortest whose weighted minimax error is within its tolerance.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import mpmath as mp  # type: ignore[import-untyped,import-not-found,unused-ignore]

Real = Any  # mpmath has no annotations.
Function = Callable[[Real], Real]
Interval = tuple[float, float]
Sample = tuple[Real, Real, Real]  # The variable, the target and the weight.

FOLDER = Path("src/compiler/scalar")
GRID_SIZE = 300
MOST_COEFFICIENTS = 40
NOTICE = "// Written by tools/fit_coefficients.py. Change that, not this."


@dataclass(frozen=True)
class Fit:
    """A polynomial P for `target`, whose error counts in proportion to `weight`."""

    name: str
    meaning: str
    target: Function
    single: Interval | None
    double: Interval | None
    weight: Function | None = None  # By default, the error is relative.
    centre: tuple[float, float] = (0, 0)
    tolerance: float = 0.4  # In units of 2^-24 or 2^-53.


def of_root(function: Function) -> Function:
    """Makes a function of x one of x squared."""
    return lambda square: function(mp.sqrt(square))


def odd_tail(name: str, function: Function, limit: float) -> Fit:
    """The fit of an odd function that starts as x, for |x| up to `limit`."""
    return Fit(
        name,
        f"{name}(x) = x + x^3 P(x^2)",
        of_root(lambda x: (function(x) - x) / x**3),
        (0, limit**2),
        (0, limit**2),
        of_root(lambda x: x**3 / function(x)),
    )


def scaled_erfc(t: Real) -> Real:
    x = 2 * t / (2 - t)
    return mp.erfc(x) * mp.exp(x * x) * (x + 2) / 2


def erf_inv_ratio(w: Real) -> Real:
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def stirling_rest(x: Real) -> Real:
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


def digamma_ratio(x: Real) -> Real:
    return mp.digamma(x) / (x - digamma_root())


@cache
def digamma_root() -> Real:
    return mp.findroot(mp.digamma, 1.46)


EXP_RANGE = (-0.3467, 0.3467)
ATANH_RANGE = (0, 0.02944)  # Of s^2, where s = (m - 1) / (m + 1) and m is within sqrt(2) of 1.
QUADRANT = 0.79

FITS = [
    Fit(
        "exp",
        "exp(x) = 1 + x + x^2 P(x)",
        lambda x: (mp.expm1(x) - x) / x**2,
        EXP_RANGE,
        EXP_RANGE,
        lambda x: x**2 / mp.expm1(x),
    ),
    Fit(
        "exp2",
        "2^x = 1 + x P(x)",
        lambda x: (2**x - 1) / x,
        (-0.5, 0.5),
        (-0.5, 0.5),
        lambda x: x / 2**x,
    ),
    odd_tail("sinh", mp.sinh, 1),
    Fit(
        "log",
        "log(1 + x) = x + x^2 P(x)",
        lambda x: (mp.log1p(x) - x) / x**2,
        (-0.2929, 0.4143),
        None,
        lambda x: x**2 / mp.log1p(x),
        tolerance=0.6,
    ),
    Fit(
        "log_ratio",
        "log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2)",
        of_root(lambda s: 2 * (mp.atanh(s) - s) / s**3),
        None,
        ATANH_RANGE,
        lambda square: square / 2,
    ),
    Fit(
        "log_ratio_long",
        "log((1 + s) / (1 - s)) = 2 s + 2/3 s^3 + s^5 P(s^2), to 65 bits",
        of_root(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5),
        None,
        ATANH_RANGE,
        lambda square: square**2 / 2,
        tolerance=2**-12,
    ),
    Fit(
        "log2_ratio_short",
        "log2((1 + s) / (1 - s)) = s P(s^2), to 35 bits",
        of_root(lambda s: 2 * mp.atanh(s) / s / mp.ln2),
        None,
        ATANH_RANGE,
        tolerance=2**18,
    ),
    odd_tail("sin", mp.sin, QUADRANT),
    Fit(
        "cos",
        "cos(x) = 1 + x^2 P(x^2)",
        of_root(lambda x: (mp.cos(x) - 1) / x**2),
        (0, QUADRANT**2),
        (0, QUADRANT**2),
        of_root(lambda x: x**2 / mp.cos(x)),
    ),
    odd_tail("atan", mp.atan, 1),
    odd_tail("asin", mp.asin, 0.5),
    Fit(
        "erf_exponent",
        "erf(x) = 1 - exp(-x - x P(x))",
        lambda x: -mp.log(mp.erfc(x)) / x - 1,
        (0, 4),
        None,
        lambda x: x * mp.erfc(x) / mp.erf(x),
    ),
    Fit(
        "erf",
        "erf(x) = x + x P(x^2)",
        of_root(lambda x: mp.erf(x) / x - 1),
        None,
        (0, 1),
    ),
    Fit(
        "erfc",
        "erfc(x) = exp(-x^2) u (1 + t P(t)), where u = 2 / (x + 2) and t = x u",
        lambda t: (scaled_erfc(t) - 1) / t,
        (0, 1.68),
        (0, 1.87),
        lambda t: t / scaled_erfc(t),
        centre=(1, 1),
    ),
    Fit(
        "erf_inv",
        "erf_inv(x) = x P(w), where w = -log(1 - x^2)",
        erf_inv_ratio,
        (0, 6),
        (0, 6),
        centre=(2, 2.5),
        tolerance=0.6,
    ),
    Fit(
        "erf_inv_tail",
        "erf_inv(x) = x P(sqrt(w))",
        lambda root: erf_inv_ratio(root**2),
        (2.44, 4),
        (2.44, 6.01),
        centre=(3, 4),
    ),
    Fit(
        "lgamma",
        "lgamma(2 + x) = x P(x)",
        lambda x: mp.loggamma(2 + x) / x,
        (-0.5, 0.5),
        (-0.5, 0.5),
    ),
    Fit(
        "stirling",
        "lgamma(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x",
        of_root(lambda inverse: stirling_rest(1 / inverse) / inverse),
        (0, 4.5**-2),
        (0, 4.5**-2),
        mp.sqrt,
    ),
    Fit(
        "digamma",
        "digamma(1 + x) = (1 + x - root) P(x), where digamma(root) = 0",
        lambda x: digamma_ratio(1 + x),
        (0, 1),
        (0, 1),
        centre=(0.5, 0.5),
    ),
    Fit(
        "digamma_large",
        "digamma(x) = log(x) - 1 / (2 x) - P(1 / x^2) / x^2",
        of_root(lambda v: -(mp.digamma(1 / v) + mp.log(v) + v / 2) / v**2),
        (0, 4.0**-2),
        (0, 4.0**-2),
        lambda square: square,
    ),
    Fit(
        "bessel_i1",
        "I1(x) = x P(x^2)",
        of_root(lambda x: mp.besseli(1, x) / x),
        (0, 64),
        (0, 64),
    ),
    Fit(
        "bessel_i1_large",
        "I1(x) = exp(x) P(1 / x) / sqrt(x)",
        lambda v: mp.besseli(1, 1 / v) * mp.exp(-1 / v) / mp.sqrt(v),
        (0, 0.125),
        (0, 0.125),
        centre=(0.0625, 0.0625),
    ),
]


def sample(fit: Fit, interval: Interval, centre: float) -> list[Sample]:
    """Samples at Chebyshev's nodes, which avoid the ends and the middle, where targets are 0/0."""
    low, high = map(mp.mpf, interval)
    samples = []
    for index in range(GRID_SIZE):
        x = (low + high) / 2 - (high - low) / 2 * mp.cospi(mp.mpf(2 * index + 1) / (2 * GRID_SIZE))
        value = fit.target(x)
        samples.append((x - centre, value, abs(fit.weight(x) if fit.weight else 1 / value)))
    return samples


def alternating_peaks(errors: list[Real], count: int) -> list[int]:
    """The place of the largest error in each run of one sign, trimmed at the ends to `count`."""
    peaks = [0]
    for index, error in enumerate(errors):
        if (error > 0) != (errors[peaks[-1]] > 0):
            peaks.append(index)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = index
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def remez(samples: list[Sample], count: int) -> tuple[list[Real], Real]:
    """The minimax coefficients, lowest first, and their error."""
    reference = [(2 * index + 1) * GRID_SIZE // (2 * count + 2) for index in range(count + 1)]
    while True:
        points = [samples[index] for index in reference]
        rows = [
            [x**power for power in range(count)] + [(-1) ** row / weight]
            for row, (x, _, weight) in enumerate(points)
        ]
        *coefficients, level = mp.lu_solve(rows, [value for _, value, _ in points])
        errors = [(horner(coefficients, x) - value) * weight for x, value, weight in samples]
        worst = max(map(abs, errors))
        if worst < 1.02 * abs(level):
            return coefficients, worst
        reference = alternating_peaks(errors, count + 1)


def horner(coefficients: list[Real], x: Real) -> Real:
    total = 0
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def shortest(samples: list[Sample], tolerance: float) -> list[Real]:
    for count in range(2, MOST_COEFFICIENTS):
        coefficients, error = remez(samples, count)
        if error <= tolerance:
            return coefficients
    raise ValueError("no polynomial is accurate enough")


def initializer(fit: Fit, interval: Interval, centre: float, precision: int) -> str:
    coefficients = shortest(sample(fit, interval, centre), fit.tolerance * 2.0**-precision)
    print(f"{fit.name}, {precision} bits: {len(coefficients)} coefficients")
    with mp.workprec(precision):
        rounded = [float(+coefficient) for coefficient in coefficients]
    spelled = ", ".join(f"{value:.9g}" if precision == 24 else repr(value) for value in rounded)
    return f"{{{centre}, {len(rounded)}, (const double[]){{{spelled}}}}}"


def definition(fit: Fit) -> str:
    lines = [f"const mr_polynomials mr_{fit.name}_polynomials = {{"]
    if fit.single:
        lines.append(f".f32 = {initializer(fit, fit.single, fit.centre[0], 24)},")
    if fit.double:
        lines.append(f".f64 = {initializer(fit, fit.double, fit.centre[1], 53)},")
    return "\n".join([*lines, "};\n"])


def main() -> None:
    mp.mp.dps = 70
    guard = "MESHRUN_COMPILER_SCALAR_COEFFICIENTS_H"
    header = [NOTICE, f"#ifndef {guard}", f"#define {guard}\n"]
    header.append('#include "compiler/scalar/term.h"\n')
    source = [NOTICE, '#include "compiler/scalar/coefficients.h"\n']
    for fit in FITS:
        header.append(f"// {fit.meaning}\nextern const mr_polynomials mr_{fit.name}_polynomials;\n")
        source.append(definition(fit))
    (FOLDER / "coefficients.h").write_text("\n".join([*header, "#endif\n"]))
    (FOLDER / "coefficients.c").write_text("\n".join(source))


if __name__ == "__main__":
    main()
