"""Defers Procrastinate's jobs, and runs its workers."""
