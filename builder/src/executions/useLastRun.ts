import useSWR from "swr";
import { apiPath, request } from "../api/client";
import type { Execution, LogEntry, Page } from "../api/records";

/**
 * The latest of a chain of retries in which an item ran. A retry lists every item, but its
 * history has only those that it took up.
 */
export function useLastRun(chain: Execution[], item: string | undefined): Execution | undefined {
  const ids = chain.map(({ id }) => id);
  const { data } = useSWR(
    item && ids.length > 1 ? ["last run", item, ids, chain.at(-1)?.status] : null,
    async () => {
      for (const id of ids.toReversed()) {
        const path = apiPath(["executions", id, "logs"], { item, limit: 1 });
        if ((await request<Page<"logs", LogEntry>>(path)).logs.length) return id;
      }
      return ids[0];
    },
  );
  return item && ids.length > 1 ? chain.find(({ id }) => id === data) : chain.at(-1);
}
