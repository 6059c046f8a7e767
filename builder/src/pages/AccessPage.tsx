import { useState } from "react";
import { apiPath, useApi } from "../api/client";
import type { AuditEntry, Name, Names } from "../api/records";
import { ActsTable } from "../executions/Acts";
import { Filter } from "../ui/Filter";
import { Pending } from "../ui/notices";
import { Pager, usePages } from "../ui/Pager";
import { Section } from "../ui/Section";
import { dateAndTime, labelFor } from "../ui/words";

const POWERS: Record<Name["role"], string> = {
  viewer: "Reads",
  sender: "Only sends events",
  operator: "Reads, starts, repairs, pauses and approves",
  admin: "Does everything, and edits circuits",
};
const ACTIONS = "start retry correct result resend dismiss approve reject abort pause save upload";

/** For admins: who may do what, and who did what. */
export function AccessPage() {
  const { data, error } = useApi<Names>(apiPath(["access"]));
  const [filters, setFilters] = useState<{ who?: string; action?: string }>({});
  const audit = usePages<"acts", AuditEntry>(["audit"], filters, 5000);
  if (!data) return <Pending error={error} />;
  const people = new Set([
    ...data.names.map(({ name }) => name),
    ...(audit.data?.acts ?? []).map(({ who }) => who),
  ]);
  return (
    <div className="page sections">
      <h1>Access</h1>
      <Section
        title="Names and roles"
        hint={
          <>
            Add one on the server with <code>latchwork access add NAME --role ROLE</code>. The
            server's own token is an admin too.
          </>
        }
      >
        {data.names.length > 0 && (
          <div className="sheet">
            <NamesTable names={data.names} />
          </div>
        )}
      </Section>
      <Section title="Audit trail">
        <div className="filters">
          <Filter
            label="Person"
            value={filters.who}
            options={[...people].sort().map((name) => [name, name])}
            onChange={(who) => setFilters({ ...filters, who })}
          />
          <Filter
            label="Action"
            value={filters.action}
            options={ACTIONS.split(" ").map((action) => [action, labelFor(action)])}
            onChange={(action) => setFilters({ ...filters, action })}
          />
        </div>
        <div className="sheet">
          {!audit.data ? (
            <Pending error={audit.error} />
          ) : audit.data.acts.length ? (
            <ActsTable label="Audit trail" acts={audit.data.acts} linked />
          ) : (
            <p className="hint padded">Nothing is recorded.</p>
          )}
        </div>
        <Pager {...audit.pager} />
      </Section>
    </div>
  );
}

function NamesTable({ names }: { names: Name[] }) {
  return (
    <table className="list" aria-label="Names">
      <thead>
        <tr>
          <th>Name</th>
          <th>Role</th>
          <th className="w-large">Added</th>
        </tr>
      </thead>
      <tbody>
        {names.map(({ name, role, added_at, added_by }) => (
          <tr key={name}>
            <td className="lead">
              <strong>{name}</strong>
            </td>
            <td>
              {labelFor(role)} <div className="hint">{POWERS[role]}</div>
            </td>
            <td className="whole">
              {dateAndTime(added_at)} <div className="hint">by {added_by}</div>
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
