import { useMemo, useState } from "react";
import { apiPath, request, useApi } from "../api/client";
import { type Details, type Execution, hasEnded, type Item } from "../api/records";
import { typeOf } from "../circuit/document";
import { JsonInput, useJson } from "../code/JsonInput";
import { keySetToNull, mergePatch } from "../json/mergePatch";
import { asText, inline, pretty } from "../json/print";
import type { Json } from "../json/value";
import { go, to } from "../routes";
import { Checkbox, Tabs } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Notice } from "../ui/notices";
import { errorPart, Failure } from "./Failure";
import { resumedVisit } from "./resumption";
import { lastEntry, visitsOf } from "./trace";
import { useDefinitions } from "./useExecution";
import { useLastRun } from "./useLastRun";
import { useLog, useWholeEntry } from "./useLog";

export function canRetry({ status, pruned, repaired_by }: Execution): boolean {
  return hasEnded(status) && status !== "success" && !pruned && !repaired_by;
}

interface RetryDialogProps {
  execution: Execution;
  /** The one item to correct. Without it, everything that did not succeed is retried. */
  item?: Item;
  onClose: () => void;
}

/** The state at which the retry goes on, and that state's input. */
function useResumption(chain: Execution[], item: Item | undefined) {
  const execution = useLastRun(chain, item?.id);
  // Where items failed, a correction has to name one of them.
  const correctable = item || !execution?.items.failed;
  const log = useLog(
    correctable ? execution : undefined,
    item ? { item: item.id } : { frames: "main" },
  );
  const { definitions } = useDefinitions(execution?.id);
  const place = useMemo(() => {
    if (!log.complete || !definitions) return undefined;
    const visits = visitsOf(log.entries, true);
    const error = log.entries.findLast((entry) => entry.event === "failed")?.error;
    // An item that was undone, or never began, starts from the top.
    if (item && !error && item.status !== "aborted") return {};
    const visit = resumedVisit(visits, errorPart(error, "state"), ({ circuitId, state }) =>
      typeOf(definitions.get(circuitId)?.circuit.get(state)),
    );
    return { visit, error };
  }, [log.complete, log.entries, definitions, item]);
  const { whole } = useWholeEntry(lastEntry(place?.visit, "entered"));
  const input = place?.visit ? whole?.input : item?.input;
  if (!place || input === undefined) return undefined;
  return { state: place.visit?.state ?? item?.state, input, error: place.error };
}

export function RetryDialog({ execution, item, onClose }: RetryDialogProps) {
  const details = useApi<Details>(apiPath(["executions", execution.id, "details"])).data;
  // A retry goes on from the latest one, whichever execution it is asked of.
  const chain = details && (details.retries.length ? details.retries : [execution]);
  const resumption = useResumption(chain ?? [], item);
  const unknown = errorPart(resumption?.error, "error_code") === "OUTCOME_UNKNOWN";
  const [mode, setMode] = useState<"input" | "result">("input");
  const [edited, setEdited] = useState<string>();
  const [resultText, setResultText] = useState("");
  const [latest, setLatest] = useState(false);
  const inputText = edited ?? (resumption ? pretty(resumption.input) : "");
  const [input, result] = [useJson(inputText), useJson(resultText)];

  const before = resumption?.input;
  const patch = input === undefined ? undefined : mergePatch(before, input);
  const nulled = input === undefined ? undefined : keySetToNull(before, input);
  const correction: Record<string, Json | undefined> = mode === "input" ? { patch } : { result };

  async function run() {
    // Only a call that is named is sent again. Outside a batch, its state is its name.
    const named = item?.id ?? (unknown ? resumption?.state : undefined);
    const body = { items: named === undefined ? undefined : [named], latest, ...correction };
    const retry = await request<Execution>(
      apiPath(["executions", execution.id, "retry"]),
      "POST",
      body,
    );
    go(to.execution(retry.id, item && { tab: "items", item: item.id }));
  }

  const resends = unknown && mode === "input";
  const title = item ? `Correct and retry ${asText(item.key ?? `#${item.index}`)}` : "Retry";
  const disabled = !!resumption && (mode === "input" ? input : result) === undefined;
  return (
    <Dialog
      title={title}
      wide={!!resumption || !!item}
      action={{ label: resends ? "Send it again" : "Retry", danger: resends, run, disabled }}
      onClose={onClose}
    >
      <p>
        {resumption ? (
          <>
            It goes on from <strong>{resumption.state}</strong>.
          </>
        ) : (
          "Each item or path that did not succeed goes on from where it stopped."
        )}{" "}
        What succeeded is not repeated.
        {!!details?.not_rerun.length &&
          ` These states have run, and do not run again: ${details.not_rerun.join(", ")}.`}
      </p>
      {!resumption && !item && (
        <p className="hint">
          An item whose call may have taken effect (OUTCOME_UNKNOWN) is not sent again. Open it
          under Items to decide.
        </p>
      )}
      {execution.retried_by && (
        <Notice tone="info">
          This continues from the latest retry, with the corrections made so far.
        </Notice>
      )}
      {resumption && (
        <>
          <Failure error={resumption.error} />
          {unknown && (
            <Notice tone="warn">
              This call may have taken effect. Find out first: if it did, supply its result.
            </Notice>
          )}
          <Tabs
            label="Correction"
            look="segments"
            value={mode}
            onChange={setMode}
            options={[
              ["input", "Correct the input"],
              ["result", "Supply the result"],
            ]}
          />
          {mode === "input" ? (
            <div className="field" key="input">
              <JsonInput
                label={`Input of ${resumption.state}`}
                text={inputText}
                onChange={setEdited}
              />
              <p className="hint clip">
                {patch === undefined ? (
                  "Unchanged, it is tried again as it was."
                ) : (
                  <>
                    Patch: <code>{inline(patch)}</code>
                  </>
                )}
              </p>
              {nulled !== undefined && (
                <Notice tone="warn">
                  A patch cannot set “{nulled}” to null. It removes the key instead.
                </Notice>
              )}
            </div>
          ) : (
            <div className="field" key="result">
              <JsonInput label="Result" text={resultText} onChange={setResultText} />
              <p className="hint">
                The call is not made. Use this when you know that it took effect.
              </p>
            </div>
          )}
        </>
      )}
      <Checkbox checked={latest} onChange={setLatest}>
        Use the circuits as they are saved now
      </Checkbox>
    </Dialog>
  );
}
