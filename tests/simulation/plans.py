"""Checks that a retry did just what its plan said, by the history that it left."""

_TROUBLE = ("failed", "aborted", "fallback", "retrying")


async def check_plan(engine, plan, retry):
    """Gives whether the retry met no trouble, so that all of the plan could be compared."""
    lines = await engine.logs(retry.id, data=False)
    if not plan.runs:
        assert not lines, f"nothing was to run, but {lines[0]}"
        return True
    called = {(line.item_id, line.state) for line in lines if line.event == "called"}
    # A block that times out between two items is undone without any line of trouble.
    is_cut_short = retry.status == "aborted" or retry.items.reverted
    if is_cut_short or any(line.event in _TROUBLE for line in lines):
        return False
    for held in plan.held:
        assert (held.item_id, held.state) not in called, f"it was to be held: {held}"
    before = {item.id for item in await engine.items(plan.execution_id)}
    ran = before & {line.item_id for line in lines}
    assert len(ran) == plan.items, f"the items {sorted(ran)} ran, but the plan was {plan}"
    visited = {(line.circuit_id, line.state) for line in lines}
    for resume in plan.resumes:
        assert (resume.circuit_id, resume.state) in visited, f"{resume} did not happen"
    main_line = [line for line in lines if not line.frame]
    for line in main_line:
        foreseen = line.state in (main_line[0].state, *plan.afterwards)
        assert foreseen or line.event != "called", f"{line.state} is not in the plan {plan}"
    return True
