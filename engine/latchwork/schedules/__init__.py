"""Schedules: when they fire (`definitions`, `timetable`) and what a tick does (`scheduler`)."""
