import { Layers, SearchX } from "lucide-react";
import { useEffect, useState } from "react";
import { type Details, type Execution, type Item, STATUSES } from "../api/records";
import { inline } from "../json/print";
import { replace, to, useRoute } from "../routes";
import { Filter, SearchBox } from "../ui/Filter";
import { Empty, ErrorNotice, Pending } from "../ui/notices";
import { Pager, usePages } from "../ui/Pager";
import { STATUS_LOOKS, StatusBadge } from "../ui/StatusBadge";
import { useSettled } from "../ui/useSettled";
import { batchTitle } from "./batches";
import { errorPart, errorWords } from "./Failure";
import { itemName, ItemPanel } from "./ItemPanel";

const ITEM_STATUSES = [
  ...STATUSES.filter((each) => each !== "queued"),
  "reverted",
  "not_started",
] as const;
const LONGEST_PREVIEW = 200;

export function ItemsTab({
  execution,
  details,
}: {
  execution: Execution;
  details: Details | undefined;
}) {
  const { batches = [], retries = [] } = details ?? {};
  const { query } = useRoute();
  const { status, batch, item: chosen } = query;
  const [search, setSearch] = useState("");
  const key_prefix = useSettled(search.trim(), 200);
  const { data, error, mutate, pager } = usePages<"items", Item>(
    ["executions", execution.id, "items"],
    { status, batch, key_prefix },
    execution.ended_at ? 0 : 1000,
  );
  // Polling stops when the execution ends, so its last changes are fetched then.
  useEffect(() => void mutate(), [execution.ended_at, mutate]);
  const href = (changes: typeof query) => to.execution(execution.id, { ...query, ...changes });
  const filtered = status || batch || key_prefix;
  const manyBatches = batches.length > 1;
  function batchOf(item: Item): string {
    const own = batches.find(({ id }) => item.id === `${id}.${item.index}`);
    return own ? batchTitle(own, batches) : item.state;
  }

  return (
    <div className="workspace">
      <div className="stage">
        <div className="filters">
          <SearchBox
            label="Search by key"
            placeholder="Key begins with…"
            value={search}
            onChange={setSearch}
          />
          <Filter
            label="Status"
            value={status}
            options={ITEM_STATUSES.map((each) => [each, STATUS_LOOKS[each].title])}
            onChange={(status) => replace(href({ status }))}
          />
          {manyBatches && (
            <Filter
              label="Batch"
              value={batch}
              options={batches.map((each) => [each.id, batchTitle(each, batches)])}
              onChange={(batch) => replace(href({ batch }))}
            />
          )}
          <Pager {...pager} />
        </div>
        <div className="tab-body">
          {data ? <ErrorNotice error={error} /> : <Pending error={error} />}
          {data && !data.items.length && (
            <Empty
              icon={filtered ? SearchX : Layers}
              title={filtered ? "No item matches" : "No items"}
            >
              <p>
                {filtered
                  ? "A search matches the start of an item's key, which the batch's Key field sets."
                  : "Items are listed here once the execution reaches a batch."}
              </p>
            </Empty>
          )}
          {!!data?.items.length && (
            <table aria-label="Items">
              <thead>
                <tr>
                  <th className="w-medium">Item</th>
                  {manyBatches && <th className="w-large">Batch</th>}
                  <th className="w-small">Status</th>
                  <th className="w-tiny">Attempts</th>
                  <th>Output or error</th>
                </tr>
              </thead>
              <tbody>
                {data.items.map((item) => (
                  <tr key={item.id} aria-current={item.id === chosen}>
                    <td>
                      <a className="row-link" href={href({ item: item.id })}>
                        {itemName(item)}
                      </a>
                    </td>
                    {manyBatches && <td>{batchOf(item)}</td>}
                    <td>
                      <StatusBadge status={item.status} />
                    </td>
                    <td>{item.attempts}</td>
                    {item.error ? (
                      <td className="tone-bad">
                        <strong>{errorPart(item.error, "state")}:</strong>{" "}
                        {Object.values(errorWords(item.error)).join(" ").slice(0, LONGEST_PREVIEW)}
                      </td>
                    ) : (
                      <td className="mono hint">
                        {item.output !== null && inline(item.output).slice(0, LONGEST_PREVIEW)}
                      </td>
                    )}
                  </tr>
                ))}
              </tbody>
            </table>
          )}
        </div>
      </div>
      {chosen && (
        <ItemPanel
          key={chosen}
          execution={execution}
          retries={retries}
          id={chosen}
          onClose={() => replace(href({ item: undefined }))}
        />
      )}
    </div>
  );
}
