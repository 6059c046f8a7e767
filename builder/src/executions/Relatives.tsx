import { type Details, type Execution, titleOf } from "../api/records";
import { to } from "../routes";
import { Notice } from "../ui/notices";
import { Tally } from "../ui/Progress";
import { StatusBadge } from "../ui/StatusBadge";

/** Links to the parent, the retries and the background batches. */
export function Relatives({ execution, details }: { execution: Execution; details?: Details }) {
  const { id, parent_id, repaired_by } = execution;
  const { retries = [], children = [] } = details ?? {};
  const chip = (relative: Execution, title: string) => (
    <a
      key={relative.id}
      className="chip"
      href={to.execution(relative.id)}
      aria-current={relative.id === id ? "page" : undefined}
    >
      <StatusBadge status={relative.status} bare />
      {title}
      {relative.items.total > 0 && <Tally items={relative.items} brief />}
    </a>
  );
  return (
    <>
      {execution.pruned && (
        <Notice tone="info">This execution was pruned. Only its key is kept.</Notice>
      )}
      {repaired_by && repaired_by !== id && (
        <Notice tone="good">
          <a href={to.execution(repaired_by)}>A retry</a> repaired this execution.
        </Notice>
      )}
      {parent_id && (
        <Notice tone="info">
          This is a background batch of <a href={to.execution(parent_id)}>execution {parent_id}</a>.
        </Notice>
      )}
      {retries.length > 1 && (
        <nav className="relatives" aria-label="Retries">
          <span className="hint">Retries</span>
          {retries.map((retry, index) => chip(retry, index ? `Retry ${index}` : "First run"))}
        </nav>
      )}
      {children.length > 0 && (
        <nav className="relatives" aria-label="Background batches">
          <span className="hint">Background batches</span>
          {children.map((child) => chip(child, titleOf(child)))}
        </nav>
      )}
    </>
  );
}
