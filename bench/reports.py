"""Programs of the kinds that people have reported as slow or wrong with XLA on a CPU.

CASES maps a name to a builder, exactly like WORKLOADS. REFERENCES holds a NumPy function for each
case where XLA's answer is wrong: it takes the same flat arguments and returns the right flat list.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from bench.workloads import WORKLOADS, Array, Arrays, Built, Random, Workload, workload

CASES: dict[str, Callable[..., Workload]] = {}


def case(build: Callable[[Random], Built]) -> None:
    """Registers a builder as `workload` does, but in CASES and not in the speed suite."""
    workload(build)
    CASES[build.__name__] = WORKLOADS.pop(build.__name__)


# Loops: the cost of one step decides.


@case
def kalman_3x3_grad(r: Random) -> Built:
    """Guards against a fixed cost per op swamping the gradient of a scan over tiny matrices."""

    def surprise(p: Array, readings: Array) -> Any:
        move, drift, sense, noise = p

        def step(state: Arrays, reading: Array) -> Any:
            mean, cov = state
            mean, cov = move @ mean, move @ cov @ move.T + jnp.diag(drift)
            error, spread = reading - sense @ mean, sense @ cov @ sense + noise
            gain = cov @ sense / spread
            return (
                mean + gain * error,
                cov - spread * jnp.outer(gain, gain),
            ), error**2 / spread + jnp.log(spread)

        return lax.scan(step, (jnp.zeros(3), jnp.eye(3)), readings)[1].mean()

    p = (
        0.9 * np.eye(3) + 0.1 * np.eye(3, k=1),
        np.array([0.01, 0.02, 0.05]),
        np.array([1, 0.5, 0.2]),
        np.float64(0.8),
    )
    return jax.value_and_grad(surprise), (p, r.normal(2000 * r.scale, dtype=np.float64))


@case
def scalar_while_walk(r: Random) -> Built:
    """Guards against a while loop on a few scalars costing far more per step than it does in C."""

    def walk(strides: Array, tolls: Array) -> Any:
        def step(state: Arrays) -> Any:
            place, paid, count = state
            return place + strides[place], paid + tolls[place], count + 1

        return lax.while_loop(lambda state: state[0] < len(strides), step, (jnp.int32(0),) * 3)

    count = 400_000 * r.scale
    return walk, (1 + r.index(3, count), r.index(100, count))


@case
def ragged_history_write(r: Random) -> Built:
    """Guards against a loop touching a whole buffer at each step when it writes only one row."""

    def record(start: Array, length: Array) -> Any:
        def step(state: Arrays) -> Any:
            row, x, history = state
            x = 0.9 * x + 0.1 * jnp.roll(x, 1) + 0.01
            return row + 1, x, lax.dynamic_update_index_in_dim(history, x, row, 0)

        empty = jnp.zeros((1000, len(start)), start.dtype)
        return lax.while_loop(lambda state: state[0] < length, step, (jnp.int32(0), start, empty))[
            2
        ]

    count = 16 * r.scale
    return jax.vmap(record), (r.normal(count, 6, dtype=np.float64), 200 + r.index(801, count))


# Single operations: the kernel decides.


@case
def blur_f64_one_channel(r: Random) -> Built:
    """Guards against convolution being fast only in single precision and with many channels."""

    def blur(image: Array, spot: Array) -> Any:
        return jax.scipy.signal.convolve2d(image, spot, mode="same")

    spot = np.abs(r.normal(15, 15, dtype=np.float64))
    return blur, (r.normal(r.side(256), r.side(256), dtype=np.float64), spot / spot.sum())


@case
def argsort_particles(r: Random) -> Built:
    """Guards against a stable sort of keys with their indices paying for a general comparator."""

    def order_by_depth(positions: Array) -> Any:
        order = jnp.argsort(positions[:, 2])
        return order, positions[order]

    return order_by_depth, (r.normal(200_000 * r.scale, 3),)


@case
def fft3_poisson(r: Random) -> Built:
    """Guards against a 3-D FFT being slow on strided axes or on sizes with odd factors."""

    def potential(charge: Array) -> Any:
        kx, ky, kz = jnp.meshgrid(
            *(jnp.fft.fftfreq(n, 1 / n) for n in charge.shape), indexing="ij", sparse=True
        )
        k2 = kx**2 + ky**2 + kz**2
        return jnp.fft.ifftn(
            jnp.fft.fftn(charge) * jnp.where(k2 > 0, 1 / jnp.maximum(k2, 1), 0)
        ).real

    return potential, (r.normal(60 * r.scale, 64, 80, dtype=np.float64),)


@case
def resample_grad(r: Random) -> Built:
    """Guards against slow scatter-adds in the gradient of bilinear interpolation."""

    def mismatch(image: Array, points: Array, target: Array) -> Any:
        return jnp.mean(
            (jax.scipy.ndimage.map_coordinates(image, list(points), order=1) - target) ** 2
        )

    turn = np.array([[0.5, -0.2], [0.2, 0.5]])
    n, source = r.side(320), r.side(192)
    points = np.tensordot(turn, np.indices((n, n)) - n / 2, 1) + source / 2
    points = points.astype(np.float32) + r.normal(2, n, n, scale=0.3)
    return jax.value_and_grad(mismatch), (r.normal(source, source), points, r.normal(n, n))


@case
def complex_row_dots(r: Random) -> Built:
    """Guards against a batch of complex inner products running without vector instructions."""

    def overlaps(bras: Array, kets: Array) -> Any:
        return jax.vmap(jnp.vdot)(bras, kets)

    def states() -> Any:
        real, imaginary = (r.normal(160 * r.scale, 800, dtype=np.float64) for _ in range(2))
        return real + 1j * imaginary

    return overlaps, (states(), states())


# Wrong results: compare with REFERENCES, not with XLA.


@case
def overlapping_shift(r: Random) -> Built:
    """Guards against an update in place reading elements that it has already overwritten."""

    def age(frames: Array) -> Any:
        faded = 0.5 * frames
        return faded.at[1:].set(faded[:-1])[None]

    return age, (r.normal(512 * r.scale, 768),)


def overlapping_shift_reference(frames: np.ndarray) -> list[np.ndarray]:
    return [0.5 * np.concatenate([frames[:1], frames[:-1]])[None]]


REFERENCES: dict[str, Callable[..., list[np.ndarray]]] = {
    "overlapping_shift": overlapping_shift_reference
}
