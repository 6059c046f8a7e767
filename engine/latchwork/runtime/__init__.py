"""Turns events into commits, and requests into calls and timers."""
