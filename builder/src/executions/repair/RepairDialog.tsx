import { useMemo, useState } from "react";
import { apiPath, type Body, useAnswer, useChange } from "../../api/client";
import type { Execution, Held, RetryPlan, Stopped, Stops } from "../../api/records";
import { inline } from "../../json/print";
import { object } from "../../json/value";
import { Checkbox, Choices, TextField } from "../../ui/controls";
import { Dialog } from "../../ui/Dialog";
import { ErrorNotice, Pending } from "../../ui/notices";
import { useSettled } from "../../ui/useSettled";
import { count } from "../../ui/words";
import { Corrections } from "./Corrections";
import { Plan, repeatedCalls } from "./Plan";
import {
  bodyOf,
  choiceOf,
  doubtsAt,
  MOST_CORRECTED,
  NO_ANSWERS,
  placesOf,
  type Repair,
  stillNeeded,
} from "./repairs";
import { type AnswerProps, DoubtQuestions, SuppliedResult, useResultForms } from "./Results";

const NOBODY: Stopped[] = [];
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

/** What the server knows before the person has said anything. */
function useFacts(execution: Execution, repair: Repair) {
  const [id] = useState(execution.id);
  const path = (step: string) => apiPath(["executions", id, step]);
  const { kind, errorCode, itemIds = [] } = repair;
  const asksEach = !errorCode && itemIds.length <= MOST_CORRECTED;
  const stops = useAnswer<Stops>(path("stops"), asksEach ? { item_ids: itemIds } : undefined);
  const plan = useAnswer<RetryPlan>(path("plan"), choiceOf(repair));
  const subjects = asksEach ? stops.data?.stopped : NOBODY;
  const places = placesOf(subjects ?? []);
  const inTheWay = new Set(kind === "correct" ? places.flatMap(doubtsAt) : []);
  // Of many items, only the doubts that hold something up are asked about. The plan tells the rest.
  const doubts = (subjects ?? [])
    .flatMap(({ in_doubt }) => in_doubt)
    .filter(
      (it) => it.at_most_once || inTheWay.has(it) || (kind === "retry" && itemIds.length < 2),
    );
  const suppliable = places.filter(
    (it) => kind === "supply" && it.takes_result && !doubtsAt(it).length,
  );
  const forms = useResultForms(
    execution,
    [...doubts, ...suppliable].map(({ state }) => state),
  );
  const facts = subjects &&
    plan.data &&
    forms.data && {
      ...{ subjects, doubts, suppliable },
      first: plan.data,
      forms: forms.data,
    };
  return { id, facts, error: plan.error ?? stops.error ?? forms.error };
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
  const pledge = supplies
    ? "The work was done in another way"
    : repeats > 0 && `Repeat ${count(repeats, "call")}`;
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

/** Where work that may have been taken back should go on. The plan offers the choices. */
function Ways({
  held,
  subjects,
  answers,
  onChange,
}: AnswerProps & { held: Held[]; subjects: Stopped[] }) {
  const ids = useMemo(() => new Set(subjects.map(({ item_id }) => item_id)), [subjects]);
  return held
    .filter(({ reason, item_id }) => reason === "taken_back" && ids.has(item_id))
    .map(({ item, item_id, state, choices }, index) => (
      <div key={index} className="question">
        <Choices
          label={`${item ?? "The run"} ended at ${state} after more work was done. Which is true?`}
          options={choices.map(({ when }, at) => [
            at,
            `${when.replace(/^If (.)/, (_, first) => first.toUpperCase())}.`,
          ])}
          value={choices.findIndex(({ correction }) => correction === answers.ways.get(item_id))}
          onChange={(at) =>
            onChange({ ways: new Map(answers.ways).set(item_id, choices[at]?.correction ?? null) })
          }
        />
      </div>
    ));
}
