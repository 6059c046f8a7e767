"""The interpreter. It has no I/O and no clock: events go in, and frames and requests come out."""
