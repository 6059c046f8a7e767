import { ListChecks, SearchX } from "lucide-react";
import { useProject } from "../api/client";
import { type Execution, STATUSES, titleOf } from "../api/records";
import { replace, to, useRoute } from "../routes";
import { Filter } from "../ui/Filter";
import { Empty, ErrorNotice, Pending } from "../ui/notices";
import { Pager, usePages } from "../ui/Pager";
import { Progress, Tally } from "../ui/Progress";
import { STATUS_LOOKS, StatusBadge } from "../ui/StatusBadge";
import { dateAndTime, duration, secondsBetween } from "../ui/words";

export function ExecutionsPage() {
  const { circuit, status } = useRoute().query;
  const circuits = useProject().data?.circuits ?? [];
  const { data, error, pager } = usePages<"executions", Execution>(
    ["executions"],
    { circuit, status },
    2000,
  );
  return (
    <div className="page stack">
      <header className="actions">
        <h1 className="grow">Executions</h1>
        <Filter
          label="Circuit"
          value={circuit}
          options={circuits.map((id) => [id, id])}
          onChange={(circuit) => replace(to.executions({ circuit, status }))}
        />
        <Filter
          label="Status"
          value={status}
          options={STATUSES.map((each) => [each, STATUS_LOOKS[each].title])}
          onChange={(status) => replace(to.executions({ circuit, status }))}
        />
      </header>
      {data && <ErrorNotice error={error} />}
      <div className="sheet">
        {!data ? (
          <Pending error={error} />
        ) : data.executions.length ? (
          <table aria-label="Executions">
            <thead>
              <tr>
                <th>Execution</th>
                <th className="w-small">Status</th>
                <th className="w-large">Items</th>
                <th className="w-large">Started</th>
                <th className="w-small">Took</th>
              </tr>
            </thead>
            <tbody>
              {data.executions.map((execution) => (
                <Row key={execution.id} execution={execution} />
              ))}
            </tbody>
          </table>
        ) : circuit || status ? (
          <Empty icon={SearchX} title="No execution matches">
            <a href={to.executions()}>Show them all</a>
          </Empty>
        ) : (
          <Empty icon={ListChecks} title="Nothing has run yet">
            <p>
              Run one of the <a href={to.circuits()}>circuits</a>. Executions from schedules, the
              API and the command line are listed here too.
            </p>
          </Empty>
        )}
      </div>
      <Pager {...pager} />
    </div>
  );
}

function Row({ execution }: { execution: Execution }) {
  const name = titleOf(execution);
  const { id, circuit_id, items, started_at, ended_at, origin } = execution;
  const relatives = [
    ["retry of", "an earlier run", execution.retry_of],
    ["background batch of", "its parent", execution.parent_id],
    ["repaired by", "a retry", execution.repaired_by],
  ] as const;
  return (
    <tr>
      <td className="wrapped">
        <a className="row-link" href={to.execution(id)}>
          {name}
        </a>
        {relatives.map(
          ([relation, title, other]) =>
            other && (
              <span key={relation} className="hint">
                {" · "}
                {relation} <a href={to.execution(other)}>{title}</a>
              </span>
            ),
        )}
        <div className="hint clip">
          {[id, name !== circuit_id && circuit_id, origin === "draft" ? "test run" : origin]
            .filter(Boolean)
            .join(" · ")}
        </div>
      </td>
      <td>
        <StatusBadge status={execution.status} />
      </td>
      <td className="hint">
        {" "}
        {items.total > 0 && (
          <>
            <Tally items={items} brief />
            <Progress items={items} label={`Items of ${name}`} />
          </>
        )}
      </td>
      <td>{dateAndTime(started_at)}</td>
      <td>{ended_at && duration(secondsBetween(started_at, ended_at))}</td>
    </tr>
  );
}
