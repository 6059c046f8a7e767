"""Latchwork runs circuits: durable JSON state machines built around batches."""
