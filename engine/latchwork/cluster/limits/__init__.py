"""Rates, concurrency and the pause after a 429, held across all processes of a journal."""
