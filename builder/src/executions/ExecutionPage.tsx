import { ChevronRight } from "lucide-react";
import { apiPath, useApi } from "../api/client";
import { type Execution, hasEnded, titleOf } from "../api/records";
import { asText } from "../json/print";
import { replace, to, useRoute } from "../routes";
import { Tabs } from "../ui/controls";
import { DataView } from "../ui/DataView";
import { ErrorNotice, Pending } from "../ui/notices";
import { StatusBadge } from "../ui/StatusBadge";
import { dateAndTime, duration, secondsBetween } from "../ui/words";
import { Actions } from "./Actions";
import { BatchBars } from "./BatchBars";
import { Failure } from "./Failure";
import { GraphTab } from "./GraphTab";
import { ItemsTab } from "./ItemsTab";
import { Relatives } from "./Relatives";
import { useExecution } from "./useExecution";
import { useLog } from "./useLog";
import { LogNotice, Steps } from "./Visits";

export function ExecutionPage({ id }: { id: string }) {
  const { query } = useRoute();
  const { execution, details, whole, error, refresh } = useExecution(id);
  if (!execution) {
    return (
      <Pending error={error}>
        <a href={to.executions()}>All executions</a>
      </Pending>
    );
  }
  const batches = details?.batches ?? [];
  const tab = query.tab ?? "graph";
  const tabs: [string, string][] = [
    ["graph", "Graph"],
    [
      "items",
      `Items${execution.items.total ? ` (${execution.items.total.toLocaleString("en")})` : ""}`,
    ],
    ["data", "Input and output"],
    ["history", "History"],
  ];
  return (
    <div className="execution">
      <div className="toolbar">
        <nav className="crumbs" aria-label="Breadcrumb">
          <a href={to.executions()}>Executions</a>
          <ChevronRight />
          <h1 className="clip">{titleOf(execution)}</h1>
          <span role="status" aria-label="Status">
            <StatusBadge status={execution.status} />
          </span>
        </nav>
        <Actions execution={execution} details={details} onChanged={refresh} />
      </div>
      <div className="summary stack">
        <Facts execution={execution} />
        <ErrorNotice error={error} />
        <Failure error={whole?.error} />
        <Relatives execution={execution} details={details} />
        <BatchBars execution={execution} batches={batches} />
      </div>
      <Tabs
        label="Execution"
        options={tabs}
        value={tab}
        onChange={(chosen) => replace(to.execution(id, { tab: chosen }))}
      />
      {tab === "graph" && <GraphTab key={query.item} execution={execution} batches={batches} />}
      {tab === "items" && <ItemsTab execution={execution} details={details} />}
      {tab === "data" && <DataTab execution={execution} whole={whole} />}
      {tab === "history" && <HistoryTab execution={execution} />}
    </div>
  );
}

function Facts({ execution }: { execution: Execution }) {
  const { circuit_id, started_at, ended_at, wakes_at, origin } = execution;
  const facts = {
    Circuit: <a href={to.circuit(circuit_id)}>{circuit_id}</a>,
    Started: dateAndTime(started_at),
    [ended_at ? "Took" : "So far"]: duration(secondsBetween(started_at, ended_at)),
    "Goes on": !ended_at && wakes_at && dateAndTime(wakes_at),
    Origin: origin === "draft" ? "test run" : origin,
    Key: asText(execution.key ?? undefined),
    Id: <span className="mono">{execution.id}</span>,
  };
  return (
    <dl className="facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

function DataTab({ execution, whole }: { execution: Execution; whole: Execution | undefined }) {
  const running = hasEnded(execution.status) ? null : apiPath(["executions", execution.id]);
  const { data = whole, error } = useApi<Execution>(running, { revalidateOnFocus: false });
  if (!data) return <Pending error={error} />;
  return (
    <div className="tab-body pairs padded tall">
      <DataView title="Input" value={data.input} />
      {data.error && <DataView title="Error" value={data.error} />}
      {!data.error && whole && <DataView title="Output" value={data.output} />}
      {!whole && <p className="hint">The output comes when the execution ends.</p>}
    </div>
  );
}

function HistoryTab({ execution }: { execution: Execution }) {
  const log = useLog(execution, { frames: "main" });
  return (
    <div className="tab-body stack padded">
      <LogNotice log={log} />
      <Steps log={log} />
      {execution.items.total > 0 && (
        <p className="hint">Each item has its own steps, under Items.</p>
      )}
    </div>
  );
}
