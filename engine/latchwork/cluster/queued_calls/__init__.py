"""Calls of queued functions, which one process asks for and any worker on the queue makes.

The caller posts a call as a row, with a job that names its ticket. The worker that runs the job
takes the row, wins the function's limits, and writes that it is `Ready`. The call begins only when
the caller answers `Go`, which it does once for each ticket. So a job that runs twice is harmless,
and a call that has had no `Go` can be withdrawn or posted again without any doubt.
"""
