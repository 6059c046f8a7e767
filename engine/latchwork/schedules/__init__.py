"""Schedules: when they fire (`definitions`), what a tick does (`runner`, `starts`), and what a
person can do to one (`controls`).
"""
