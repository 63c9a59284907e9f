"""Lets JAX find the checkout's plugin, as the entry point of an installed package does."""

from meshrun_jax import initialize

__all__ = ["initialize"]
