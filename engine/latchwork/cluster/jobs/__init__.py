"""All that touches Procrastinate: deferring jobs, and running its workers."""
