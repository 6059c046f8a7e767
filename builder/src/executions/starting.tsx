import { History } from "lucide-react";
import { apiPath, request, useApi } from "../api/client";
import type { Execution, Page } from "../api/records";
import { FileButton } from "../code/FileButton";
import { JsonInput } from "../code/JsonInput";
import { Labelled } from "../forms/inputs";
import { asText, pretty } from "../json/print";
import type { Json } from "../json/value";
import { ErrorNotice } from "../ui/notices";
import { useAction } from "../ui/useAction";

type Executions = Page<"executions", Execution>;

const newestOf = (circuit: string) => apiPath(["executions"], { circuit, limit: 1 });

interface Start {
  circuit_id: string;
  input: Json | undefined;
  key: string;
  /** A draft to run in place of the saved circuit. */
  text?: string;
}

/** Fails if the key joined an earlier execution, which would otherwise pass for a new run. */
export async function startExecution(start: Start): Promise<Execution> {
  const [newest] = (await request<Executions>(newestOf(start.circuit_id))).executions;
  const body = { ...start, key: start.key || undefined };
  const started = await request<Execution>(apiPath(["executions"]), "POST", body);
  if (started.key !== null && newest && started.started_at <= newest.started_at) {
    const taken = `execution ${started.id} already has the key “${asText(started.key)}”`;
    throw new Error(`Nothing new ran: ${taken}. To run it all again, give another key.`);
  }
  return started;
}

interface TextProps {
  text: string;
  onChange: (text: string) => void;
}

export function InputEditor({ circuitId, text, onChange }: TextProps & { circuitId: string }) {
  const last = useApi<Executions>(newestOf(circuitId)).data?.executions[0];
  const recall = useAction(async (id: string) =>
    onChange(pretty((await request<Execution>(apiPath(["executions", id]))).input)),
  );
  return (
    <>
      <JsonInput label="Input" text={text} onChange={onChange} />
      <div className="actions">
        <FileButton onText={onChange} />
        {last && (
          <button type="button" onClick={() => recall.run(last.id)}>
            <History />
            From the last run
          </button>
        )}
      </div>
      <ErrorNotice error={recall.error} />
    </>
  );
}

export function KeyInput({ text, onChange }: TextProps) {
  return (
    <Labelled
      label="Key"
      hint="Optional, in place of the circuit's own. A key that has run does not run again."
    >
      {(wiring) => (
        <input {...wiring} value={text} onChange={(event) => onChange(event.target.value)} />
      )}
    </Labelled>
  );
}
