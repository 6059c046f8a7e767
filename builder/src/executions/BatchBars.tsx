import { type BatchProgress, type Execution, hasEnded } from "../api/records";
import { to } from "../routes";
import { done, Progress, Tally } from "../ui/Progress";
import { count, duration, secondsBetween } from "../ui/words";
import { type BatchState, byState } from "./batches";

const MOST_BARS = 3;

function outlook(batch: BatchState, execution: Execution): string {
  if (batch.visits > 1) return `over ${count(batch.visits, "visit")}`;
  const finished = done(batch.items);
  const left = batch.items.total - finished;
  // In a retry, the batch's clock and counts include the earlier runs.
  const elapsed = execution.retry_of ? 0 : secondsBetween(batch.started_at, batch.ended_at);
  if (!hasEnded(batch.status)) {
    if (!batch.items.total) return "reading the items";
    const estimate =
      finished && elapsed ? ` · about ${duration((left / finished) * elapsed)} left` : "";
    return `${batch.running} running${estimate}`;
  }
  if (left) return `${left.toLocaleString("en")} not started`;
  return elapsed ? duration(elapsed) : "";
}

export function BatchBars({
  execution,
  batches,
}: {
  execution: Execution;
  batches: BatchProgress[];
}) {
  if (!batches.length) return null;
  const states = byState(batches);
  const urgency = (batch: BatchProgress) =>
    (hasEnded(batch.status) ? 0 : 2) + (batch.items.failed ? 1 : 0);
  const chosen = new Set(states.toSorted((a, b) => urgency(b) - urgency(a)).slice(0, MOST_BARS));
  const shown = states.filter((batch) => chosen.has(batch));
  // The server lists only so many visits, and there is room for only so many bars.
  const leavesOut =
    shown.reduce((total, { items }) => total + items.total, 0) < execution.items.total;
  const items = (batch?: string, status?: string) =>
    to.execution(execution.id, { tab: "items", batch, status });
  return (
    <div className="batch-bars">
      {shown.map((batch) => {
        const only = states.length > 1 && batch.visits === 1 ? batch.id : undefined;
        return (
          <div key={batch.id}>
            <div className="actions">
              <a className="clip" href={items(only)}>
                {batch.state}
              </a>
              <Tally items={batch.items} />
              <span className="hint grow">{outlook(batch, execution)}</span>
              {batch.items.failed > 0 && <a href={items(only, "failure")}>Show the failed items</a>}
            </div>
            <Progress items={batch.items} label={batch.state} />
          </div>
        );
      })}
      {leavesOut && batches.length > MOST_BARS && (
        <p>
          <a href={items()}>All batches</a>: <Tally items={execution.items} />
        </p>
      )}
    </div>
  );
}
