import { useState } from "react";
import { apiPath, type Body, useAnswer, useChange } from "../../api/client";
import type { Execution, RetryPlan } from "../../api/records";
import { inline } from "../../json/print";
import { object } from "../../json/value";
import { Checkbox, TextField } from "../../ui/controls";
import { Dialog } from "../../ui/Dialog";
import { ErrorNotice, Pending } from "../../ui/notices";
import { useSettled } from "../../ui/useSettled";
import { count } from "../../ui/words";
import { Corrections } from "./Corrections";
import { Plan, repeatedCalls } from "./Plan";
import { bodyOf, NO_ANSWERS, placesOf, type Repair, stillNeeded } from "./repairs";
import { DoubtQuestions, SuppliedResult } from "./Results";
import { useFacts } from "./useFacts";
import { Ways } from "./Ways";

const TITLES = { retry: "Retry", correct: "Correct", supply: "Supply a result for" };

interface RepairDialogProps {
  execution: Execution;
  repair: Repair;
  onDone?: () => void;
  onClose: () => void;
}

function titleOf({ kind, itemIds, errorCode, name }: Repair): string {
  const chosen = itemIds?.length ? count(itemIds.length, "item") : "this run";
  return `${TITLES[kind]} ${name ?? (errorCode ? `the items that failed with ${errorCode}` : chosen)}`;
}

/** Every retry goes through here: the questions first, then the plan, and only then a button. */
export function RepairDialog({ execution, repair, onDone, onClose }: RepairDialogProps) {
  const change = useChange();
  const { id, facts, error } = useFacts(execution, repair);
  const [answers, setAnswers] = useState(NO_ANSWERS);
  const [options, setOptions] = useState({ latest: false, fresh_keys: false });
  const [note, setNote] = useState("");
  const [confirmed, confirm] = useState<string>();

  const needed = facts && stillNeeded(repair, facts.subjects, answers);
  const body: Body | undefined =
    facts && !needed ? { ...bodyOf(repair, facts.subjects, answers), ...options } : undefined;
  const asked = body && inline(object(body));
  const isSettled = useSettled(asked, 200) === asked;
  const planned = useAnswer<RetryPlan>(
    apiPath(["executions", id, "plan"]),
    isSettled ? body : undefined,
  );
  const plan = planned.data;

  const repeats = plan ? repeatedCalls(plan) : 0;
  const resends = [...answers.wentThrough.values()].filter((went) => !went).length;
  const supplies = repair.kind === "supply";
  const pledge = [
    supplies && "The work was done in another way",
    (repair.dismissed || execution.dismissed) && "Run it although it was dismissed",
    repeats > 0 && `Repeat ${count(repeats, "call")}`,
  ]
    .filter(Boolean)
    .join(". ");
  const isReady =
    plan && (plan.runs || answers.wentThrough.size > 0) && (!pledge || confirmed === asked);

  async function run() {
    // It is refused if anyone has retried since the facts were read.
    const after = facts?.first.execution_id;
    await change(["executions", id, "retry"], { ...body, after, note: note.trim() || undefined });
    onDone?.();
  }

  const label = supplies ? "Supply the result" : resends ? "Send again" : "Retry";
  const danger = supplies || repeats + resends > 0;
  const answering = { answers, onChange: (said: object) => setAnswers({ ...answers, ...said }) };
  return (
    <Dialog
      title={titleOf(repair)}
      wide
      onClose={onClose}
      action={facts && { label, danger, run, disabled: !isReady, deliberate: true }}
    >
      {!facts && <Pending error={error} />}
      {facts && (
        <>
          <DoubtQuestions doubts={facts.doubts} forms={facts.forms} {...answering} />
          <Ways held={facts.first.held} subjects={facts.subjects} {...answering} />
          {repair.kind === "correct" && (
            <Corrections places={placesOf(facts.subjects)} {...answering} />
          )}
          {supplies && (
            <SuppliedResult places={facts.suppliable} forms={facts.forms} {...answering} />
          )}
          {plan ? (
            <Plan
              plan={plan}
              supplied={supplies ? answers.results.size : answers.wentThrough.size - resends}
              isNarrowed={!!(repair.itemIds?.length || repair.errorCode)}
            />
          ) : (
            !planned.error && <p className="plan hint">{needed ?? "Working out what will run…"}</p>
          )}
          <ErrorNotice error={planned.error} />
          {plan && pledge && (
            <Checkbox
              checked={confirmed === asked}
              onChange={(isOn) => confirm(isOn ? asked : undefined)}
            >
              {pledge}
            </Checkbox>
          )}
          <TextField
            label="Note"
            hint="Optional. It is kept in the history, with your name."
            value={note}
            onChange={setNote}
          />
          <details className="more">
            <summary>More options</summary>
            <Checkbox
              checked={options.latest}
              onChange={(latest) => setOptions({ ...options, latest })}
            >
              Use the circuits as they are saved now
            </Checkbox>
            <Checkbox
              checked={options.fresh_keys}
              onChange={(fresh_keys) => setOptions({ ...options, fresh_keys })}
            >
              Give failed calls new references, for a service that replays its errors
            </Checkbox>
          </details>
        </>
      )}
    </Dialog>
  );
}
