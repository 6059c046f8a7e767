import { Play, RotateCw, Square } from "lucide-react";
import { useState } from "react";
import { apiPath, request } from "../api/client";
import { type Details, type Execution, hasEnded } from "../api/records";
import { Dialog } from "../ui/Dialog";
import { canRetry, RetryDialog } from "./RetryDialog";
import { RunAgainDialog } from "./StartDialog";

interface ActionsProps {
  execution: Execution;
  details: Details | undefined;
  onChanged: () => unknown;
}

export function Actions({ execution, details, onChanged }: ActionsProps) {
  const { id, status } = execution;
  const [dialog, setDialog] = useState<"abort" | "again" | "retry">();
  const close = () => setDialog(undefined);
  const goesOn = [execution, ...(details?.children ?? [])].some((each) => !hasEnded(each.status));

  async function abort() {
    await request(apiPath(["executions", id, "abort"]), "POST");
    await onChanged();
  }

  return (
    <div className="actions">
      {goesOn && (
        <button onClick={() => setDialog("abort")}>
          <Square />
          Abort
        </button>
      )}
      {!execution.pruned && !execution.parent_id && (
        <button onClick={() => setDialog("again")}>
          <Play />
          Run again
        </button>
      )}
      {canRetry(execution) && (
        <button className="primary" onClick={() => setDialog("retry")}>
          <RotateCw />
          {status === "partial" ? "Retry failed items" : "Retry"}
        </button>
      )}
      {dialog === "abort" && (
        <Dialog
          title="Abort this execution?"
          onClose={close}
          action={{ label: "Abort", danger: true, run: abort }}
        >
          <p>
            Nothing more starts, at any depth. What is done stays done, and a retry can go on from
            there.
          </p>
        </Dialog>
      )}
      {dialog === "again" && <RunAgainDialog execution={execution} onClose={close} />}
      {dialog === "retry" && <RetryDialog execution={execution} onClose={close} />}
    </div>
  );
}
