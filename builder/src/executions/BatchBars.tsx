import { type Batch, type Execution, hasEnded } from "../api/records";
import { to } from "../routes";
import { done, Progress, Tally } from "../ui/Progress";
import { count, duration, secondsBetween } from "../ui/words";

const MOST_BARS = 3;

function outlook(batch: Batch): string {
  const elapsed = secondsBetween(batch.started_at, batch.ended_at);
  if (hasEnded(batch.status)) return batch.ended_at ? duration(elapsed) : "";
  const finished = done(batch.items);
  const left = ((batch.items.total - finished) / finished) * elapsed;
  return `${batch.running} running${finished ? ` · about ${duration(left)} left` : ""}`;
}

export function BatchBars({ execution, batches }: { execution: Execution; batches: Batch[] }) {
  // A loop or a nested batch has many visits: those under way matter most, then the flawed.
  const urgency = (batch: Batch) => (hasEnded(batch.status) ? 0 : 2) + (batch.items.failed ? 1 : 0);
  const chosen = new Set(batches.toSorted((a, b) => urgency(b) - urgency(a)).slice(0, MOST_BARS));
  if (!batches.length) return null;
  return (
    <div className="batch-bars">
      {batches
        .filter((batch) => chosen.has(batch))
        .map((batch) => {
          const items = (status?: string) =>
            to.execution(execution.id, { tab: "items", batch: batches[1] && batch.id, status });
          return (
            <div key={batch.id}>
              <div className="actions">
                <a className="clip" href={items()}>
                  {batch.state}
                </a>
                <Tally items={batch.items} />
                <span className="hint grow">{outlook(batch)}</span>
                {batch.items.failed > 0 && <a href={items("failure")}>Show the failed items</a>}
              </div>
              <Progress items={batch.items} label={batch.state} />
            </div>
          );
        })}
      {batches.length > MOST_BARS && (
        <p className="hint">
          In all batches together, {count(execution.items.total, "item")}:{" "}
          <Tally items={execution.items} />
        </p>
      )}
    </div>
  );
}
