"""The speed suite, and the harness that times it against XLA. Run it with `make bench`."""
