"""The interpreter. It has no I/O and no clock: answers go in, and frames and requests come out.

Start at `core`, which holds the frames, and then read `walking`, which takes a path through its
states.
"""
