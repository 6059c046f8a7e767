import { useMemo, useState } from "react";
import { apiPath, request, useApi } from "../../api/client";
import {
  type CircuitFile,
  type Earlier,
  type Execution,
  type StartPlan,
  titleOf,
} from "../../api/records";
import { type Circuit, field, stateNames, typeOf } from "../../circuit/document";
import { parse } from "../../json/parse";
import { asText } from "../../json/print";
import { Digits, isObject } from "../../json/value";
import { go, to } from "../../routes";
import { Checkbox } from "../../ui/controls";
import { Dialog } from "../../ui/Dialog";
import { DataFacts } from "../../ui/Facts";
import { Notice, Pending } from "../../ui/notices";
import { count, dateAndTime, figure, listed } from "../../ui/words";
import { Outlook } from "../Outlook";
import { KeyInput, startBody, startExecution } from "../starting";
import { useDefinitions } from "../useExecution";
import { StartInput, underTitles, useStartInput } from "./StartInput";

const TRIAL_SIZE = new Digits("5");

interface StartProps {
  circuitId: string;
  /** The execution to repeat, with its input. */
  repeats?: Execution;
  /** The draft to run, in place of the saved circuit. */
  text?: string;
  onClose: () => void;
}

/** The saved circuit, or the draft if there is one. */
export function useCircuit(circuitId: string, draft?: string) {
  const { data, error } = useApi<CircuitFile>(draft ? null : apiPath(["circuits", circuitId]), {
    revalidateOnFocus: false,
  });
  const text = draft ?? data?.text;
  const circuit = useMemo(() => {
    const { value } = parse(text ?? "");
    return text === undefined ? undefined : isObject(value) ? value : new Map();
  }, [text]);
  return { circuit, error };
}

export function StartDialog(props: StartProps) {
  const { circuit, error } = useCircuit(props.circuitId, props.text);
  return circuit ? (
    <StartSteps {...props} circuit={circuit} />
  ) : (
    <Loading {...props} error={error} />
  );
}

export function RunAgainDialog({
  execution,
  onClose,
}: {
  execution: Execution;
  onClose: () => void;
}) {
  const { id, circuit_id: circuitId, is_test } = execution;
  const whole = useApi<Execution>(apiPath(["executions", id]), { revalidateOnFocus: false });
  const { definitions, error } = useDefinitions(id);
  if (!whole.data || !definitions)
    return <Loading {...{ circuitId, onClose }} error={whole.error ?? error} />;
  const text = is_test ? definitions.get(circuitId)?.text : undefined;
  return <StartDialog {...{ circuitId, text, onClose }} repeats={whole.data} />;
}

function Loading({ circuitId, error, onClose }: StartProps & { error: Error | undefined }) {
  return (
    <Dialog title={`Run ${circuitId}`} wide onClose={onClose}>
      <Pending error={error} />
    </Dialog>
  );
}

/** The input, and then the plan. Only the plan has a button that starts anything. */
function StartSteps({
  circuitId,
  circuit,
  repeats,
  text,
  onClose,
}: StartProps & { circuit: Circuit }) {
  const input = useStartInput(circuit, repeats?.input);
  const [key, setKey] = useState("");
  const [wasReviewed, setWasReviewed] = useState(false);
  const [plan, setPlan] = useState<StartPlan>();
  const [isTrial, setIsTrial] = useState(false);
  const [again, setAgain] = useState(false);
  const start = { circuit_id: circuitId, input: input.value, key, text };
  const hasKey = field(circuit.get("$circuit"), "key") !== undefined;

  async function review() {
    setWasReviewed(true);
    setAgain(false);
    if (input.hasMistakes) return;
    // A new period's key makes it new work, even if its input began as a copy.
    const body = { ...startBody(start), repeats: hasKey ? undefined : repeats?.id };
    setPlan(await request<StartPlan>(apiPath(["start-plan"]), "POST", body));
  }

  async function run() {
    const started = await startExecution(start, {
      again,
      pause_after: isTrial ? TRIAL_SIZE : undefined,
    });
    go(to.execution(started.id));
  }

  const hasBatch = stateNames(circuit).some((name) => typeOf(circuit.get(name)) === "batch");
  const description = asText(field(circuit.get("$circuit"), "description"));
  return (
    <Dialog
      title={`Run ${[circuitId, asText(plan?.key ?? undefined)].join(" ").trim()}`}
      wide
      onClose={onClose}
      onBack={plan && (() => setPlan(undefined))}
      action={
        plan
          ? {
              label: "Run",
              run,
              deliberate: true,
              danger: !!plan.earlier,
              disabled: !!plan.earlier && !again,
            }
          : { label: "Review", run: review, reviews: true, disabled: input.value === undefined }
      }
    >
      <div className="stack" hidden={!!plan}>
        {description && <p className="hint">{description}</p>}
        <StartInput
          {...{ circuitId, circuit, input }}
          takesUploads={!text}
          showsMistakes={wasReviewed}
        />
        <details className="more">
          <summary>More options</summary>
          <KeyInput text={key} onChange={setKey} />
        </details>
      </div>
      {plan && (
        <section className="stack" aria-label="Plan">
          {plan.earlier && <Repetition earlier={plan.earlier} again={again} onChange={setAgain} />}
          <DataFacts title="Input" value={underTitles(input)} />
          <Outlook lead="This is what will run:" circuit={circuit} intakes={plan.batches} />
          {[...new Set(plan.batches.map(({ fault }) => fault))].map(
            (fault) =>
              fault && (
                <Notice key={fault} tone="warn">
                  {fault}
                </Notice>
              ),
          )}
          {hasBatch && (
            <div className="field">
              <Checkbox checked={isTrial} onChange={setIsTrial}>
                Try five first
              </Checkbox>
              <p className="hint">
                Five items run for real, and then the run pauses for you to check them. When you
                continue, those five are not repeated.
              </p>
            </div>
          )}
        </section>
      )}
    </Dialog>
  );
}

interface RepetitionProps {
  earlier: Earlier;
  again: boolean;
  onChange: (again: boolean) => void;
}

function Repetition({
  earlier: { execution, repeated, counted_all },
  again,
  onChange,
}: RepetitionProps) {
  const total = repeated.reduce((sum, { calls }) => sum + calls, 0);
  const calls = counted_all
    ? count(total, "call")
    : total
      ? `more than ${count(total, "call")}`
      : "all its calls";
  const byState = listed(repeated.map(({ state, calls }) => `${figure(calls)} of ${state}`));
  return (
    <>
      <Notice tone="bad">
        <p>
          <strong>This has been run before:</strong>{" "}
          <a href={to.execution(execution.first_id)}>{titleOf(execution)}</a>,{" "}
          {dateAndTime(execution.started_at)}
          {execution.ended_at ? "" : ", which has not ended"}.
        </p>
        <p>
          A new run repeats <strong>{calls}</strong>
          {counted_all && total > 0 && ` (${byState})`}, and the other side cannot tell that they
          are repeats. To mend only what failed, open that run and retry it.
        </p>
      </Notice>
      <Checkbox checked={again} onChange={onChange}>
        Run it all again, and repeat {calls}
      </Checkbox>
    </>
  );
}
