"""What to do next about an execution, as whole commands that are safe to paste."""

from latchwork.choices import as_options
from latchwork.cli.options import Invocation
from latchwork.cli.text import columns, plain
from latchwork.repair.plan import RetryPlan


def held_lines(invocation: Invocation, plan: RetryPlan, most: int, indent: str) -> list[str]:
    lines = []
    for held in plan.held[:most]:
        steps = [
            (
                f"{plain(it.when)}:",
                invocation.suggest("retry", plan.execution_id, *as_options(it.correction)),
            )
            for it in held.choices
        ]
        lines += [indent + plain(held.message), *columns(steps, f"{indent}  ")]
    return lines
