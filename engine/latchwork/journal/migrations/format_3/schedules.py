"""What format 3 changes in the record of schedules."""

from latchwork.journal.migrations.steps import Step

STEPS: list[Step] = []
