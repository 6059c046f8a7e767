import type { AuditEntry, Details, Execution } from "../api/records";
import { Pending } from "../ui/notices";
import { Pager, usePages } from "../ui/Pager";
import { Tally } from "../ui/Progress";
import { Section } from "../ui/Section";
import { StatusBadge } from "../ui/StatusBadge";
import { dateAndTime } from "../ui/words";
import { ActsTable } from "./Acts";
import { startedBy } from "./RunsTable";
import { Steps } from "./Steps";
import { AT_REST, earlierIds } from "./useExecution";
import { useLog } from "./useLog";
import { LogNotice } from "./Visits";

export function HistoryTab({ execution, details }: { execution: Execution; details: Details }) {
  const log = useLog(execution, { frames: "main" }, earlierIds(execution, details));
  const { data, error, pager } = usePages<"acts", AuditEntry>(
    ["executions", execution.id, "acts"],
    {},
    AT_REST,
  );
  return (
    <div className="page sections">
      <Section title="Who did what">
        <div className="sheet">
          {data ? <ActsTable label="Who did what" acts={data.acts} /> : <Pending error={error} />}
        </div>
        <Pager {...pager} />
      </Section>
      {details.retries.length > 0 && (
        <Section title="Retries" hint="Each row shows how things stood when that one ended.">
          <div className="sheet">
            <Retries retries={details.retries} />
          </div>
        </Section>
      )}
      <Section
        title="Steps"
        hint={execution.items.total > 0 && "Each item has its own steps, under Items."}
      >
        <LogNotice log={log} />
        <Steps log={log} />
      </Section>
    </div>
  );
}

function Retries({ retries }: { retries: Execution[] }) {
  const rows = retries.map((each, index) => (
    <tr key={each.id}>
      <td className="lead">
        <strong>{index ? `Retry ${index}` : "First run"}</strong>
        <div className="hint mono">{each.id}</div>
      </td>
      <td>
        <StatusBadge status={each.status} />
      </td>
      <td className="hint">{each.items.total > 0 && <Tally items={each.items} brief />}</td>
      <td className="whole">
        {dateAndTime(each.started_at)} <div className="hint">{startedBy(each)}</div>
      </td>
    </tr>
  ));
  return (
    <table className="list" aria-label="Retries">
      <thead>
        <tr>
          <th>Execution</th>
          <th className="w-small">Ended as</th>
          <th className="w-large">Items</th>
          <th className="w-large">Started</th>
        </tr>
      </thead>
      <tbody>{rows.toReversed()}</tbody>
    </table>
  );
}
