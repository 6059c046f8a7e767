import { useState } from "react";
import { apiPath, useApi } from "../api/client";
import type { Execution } from "../api/records";

import { useJson } from "../code/JsonInput";

import { pretty } from "../json/print";
import { go, to } from "../routes";
import { Dialog } from "../ui/Dialog";
import { Pending } from "../ui/notices";
import { InputEditor, KeyInput, startExecution } from "./starting";
import { useDefinitions } from "./useExecution";

interface StartDialogProps {
  circuitId: string;
  /** The execution to repeat, with its input. */
  earlier?: Execution;
  /** The draft to run, in place of the saved circuit. */
  text?: string;
  onClose: () => void;
}

export function StartDialog({ circuitId, earlier, text, onClose }: StartDialogProps) {
  const [inputText, setInputText] = useState(() => (earlier ? pretty(earlier.input) : "{}"));
  const [key, setKey] = useState("");
  const input = useJson(inputText);

  async function run() {
    go(to.execution((await startExecution({ circuit_id: circuitId, input, key, text })).id));
  }

  const action = { label: "Run", run, disabled: input === undefined };
  return (
    <Dialog title={`Run ${circuitId}`} wide action={action} onClose={onClose}>
      <p>
        A new execution of {text ? "the same draft" : "the circuit as it is saved"}, from its start.
        {earlier && " Every call is made again. To repeat only what failed, use Retry."}
      </p>
      <InputEditor circuitId={circuitId} text={inputText} onChange={setInputText} />
      <KeyInput text={key} onChange={setKey} />
    </Dialog>
  );
}

export function RunAgainDialog({
  execution,
  onClose,
}: {
  execution: Execution;
  onClose: () => void;
}) {
  const { id, circuit_id, origin } = execution;
  const whole = useApi<Execution>(apiPath(["executions", id]), { revalidateOnFocus: false });
  const { definitions, error } = useDefinitions(id);
  if (!whole.data || !definitions) {
    return (
      <Dialog title={`Run ${circuit_id}`} wide onClose={onClose}>
        <Pending error={whole.error ?? error} />
      </Dialog>
    );
  }
  const text = origin === "draft" ? definitions.get(circuit_id)?.text : undefined;
  return <StartDialog circuitId={circuit_id} earlier={whole.data} text={text} onClose={onClose} />;
}
