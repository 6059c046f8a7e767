import { Wrench, X } from "lucide-react";
import { useState } from "react";
import { apiPath, useApi } from "../api/client";
import { type Execution, type Item, type Page } from "../api/records";
import { asText } from "../json/print";
import { to } from "../routes";
import { IconButton } from "../ui/controls";
import { DataView } from "../ui/DataView";
import { Pending } from "../ui/notices";
import { StatusBadge } from "../ui/StatusBadge";
import { count } from "../ui/words";
import { Failure } from "./Failure";
import { canRetry, RetryDialog } from "./RetryDialog";
import { phaseOf } from "./useExecution";
import { useLastRun } from "./useLastRun";
import { useLog } from "./useLog";
import { LogNotice, Steps } from "./Visits";

export function itemName(item: Item): string {
  return item.key === null ? `#${item.index}` : asText(item.key);
}

interface ItemPanelProps {
  execution: Execution;
  retries: Execution[];
  id: string;
  onClose: () => void;
}

export function ItemPanel({ execution, retries, id, onClose }: ItemPanelProps) {
  const { data, error } = useApi<Page<"items", Item>>(
    apiPath(["executions", execution.id, "items"], { key: id }) + phaseOf(execution),
    { refreshInterval: execution.ended_at ? 0 : 1000, keepPreviousData: true },
  );
  const item = data?.items.find((each) => each.id === id);
  const earlier = retries.slice(
    0,
    Math.max(
      0,
      retries.findIndex((each) => each.id === execution.id),
    ),
  );
  const run = useLastRun([...earlier, execution], id);
  const log = useLog(run, { item: id });
  const [retrying, setRetrying] = useState(false);
  // An item with no frame below its own is one call, and has no graph.
  const circuit = log.entries.find((entry) => entry.frame !== id)?.circuit_id;

  return (
    <aside className="side" aria-label="Item">
      <div className="side-body">
        <header className="side-head">
          <h2 className="clip">Item {item && itemName(item)}</h2>
          <IconButton icon={X} label="Close the item" onClick={onClose} />
        </header>
        {!item && <Pending error={data ? new Error("This execution has no such item.") : error} />}
        {item && (
          <div className="stack padded">
            <div className="actions">
              <StatusBadge status={item.status} />
              <span className="hint grow">{count(item.attempts, "attempt")}</span>
              {circuit && run && (
                <a href={to.execution(run.id, { circuit, item: id, name: itemName(item) })}>
                  Show on the graph
                </a>
              )}
            </div>
            <Failure error={item.error} />
            {item.status !== "success" && execution.retried_by && (
              <a href={to.execution(execution.retried_by, { tab: "items", item: id })}>
                See this item after the latest retry
              </a>
            )}
            {item.status !== "success" && canRetry(execution) && (
              <button className="primary" onClick={() => setRetrying(true)}>
                <Wrench />
                Correct and retry
              </button>
            )}
            <Steps log={log} />
            <LogNotice log={log} />
            <DataView title="Input" value={item.input} />
            {item.status === "success" && <DataView title="Output" value={item.output} />}
          </div>
        )}
      </div>
      {retrying && (
        <RetryDialog execution={execution} item={item} onClose={() => setRetrying(false)} />
      )}
    </aside>
  );
}
