import { useState } from "react";
import { handlesErrors } from "../circuit/catalogue";
import { isTerminal, typeOf } from "../circuit/document";
import { connect, nameProblem, openOutlet } from "../circuit/edits";
import { START, startOf } from "../circuit/links";
import { BatchBasics, BatchSections } from "./BatchForm";
import { useForm } from "./context";
import * as fields from "./fields";
import { Rows, Section } from "./groups";
import { Handlers } from "./Handlers";
import { Fields, Labelled, Target } from "./inputs";

export function StateForm({ onRename }: { onRename: (name: string) => void }) {
  const form = useForm();
  const { circuit, owner } = form;
  const type = typeOf(form.get());
  const callee = fields.CALLEES.get(type);
  const add = (outlet: "condition" | "path") => () =>
    form.change(openOutlet(circuit, owner, outlet).circuit);

  return (
    <>
      <div className="stack padded">
        <NameInput onRename={onRename} />
        {type === "batch" && <BatchBasics />}
        {callee && <Fields fields={[callee, fields.PARAMETERS]} />}
        {type === "webhook" && <Fields fields={fields.REQUEST} />}
        <Fields fields={fields.OWN_FIELDS.get(type) ?? []} />
        {type === "branch" && (
          <Rows path={["branches"]} noun="Condition" onAdd={add("condition")}>
            {(row) => (
              <>
                <Fields fields={[fields.CONDITION]} at={row} />
                <Target label="Then" path={[...row, "next"]} />
              </>
            )}
          </Rows>
        )}
        {type === "parallel" && (
          <Rows path={["paths"]} noun="Path" onAdd={add("path")}>
            {(row) => (
              <>
                <Fields fields={[fields.PATH_NAME]} at={row} />
                <Target label="First State" path={[...row, "root"]} unset="Choose…" />
              </>
            )}
          </Rows>
        )}
        {type === "branch" ? (
          <Target label="Otherwise" path={["next"]} unset="No default: the branch fails" />
        ) : (
          !isTerminal(form.get()) && <Target label="Next" path={["next"]} />
        )}
      </div>
      {type === "batch" && <BatchSections />}
      <FieldSection title="Input and output" list={fields.dataFlow(type)} />
      <FieldSection title="Limits and safeguards" list={fields.CALL_OPTIONS.get(type) ?? []} />
      {handlesErrors(type) && (
        <Section title="On error" paths={[["on_error"]]}>
          <p className="hint">
            The first handler that matches applies.
            {type === "batch" &&
              " These are for the batch as a whole, such as when every item fails."}
          </p>
          <Handlers />
        </Section>
      )}
      <div className="stack padded">
        <Fields fields={[fields.DESCRIPTION]} />
        {startOf(circuit) !== owner && (
          <button className="add" onClick={() => form.change(connect(circuit, START, owner))}>
            Start the circuit here
          </button>
        )}
      </div>
    </>
  );
}

function FieldSection({ title, list }: { title: string; list: fields.Field[] }) {
  if (!list.length) return null;
  return (
    <Section title={title} paths={list.map(({ key }) => [key])}>
      <Fields fields={list} />
    </Section>
  );
}

/** Renames as the name is typed, and holds back a name that is taken or reserved. */
function NameInput({ onRename }: { onRename: (name: string) => void }) {
  const { circuit, owner } = useForm();
  const [refused, setRefused] = useState<{ name: string; mistake: string }>();
  function type(name: string) {
    const mistake = name === owner ? undefined : nameProblem(circuit, name);
    setRefused(mistake ? { name, mistake } : undefined);
    if (!mistake) onRename(name);
  }
  return (
    <Labelled label="Name" mistakes={refused && [refused.mistake]}>
      {(wiring) => (
        <input
          {...wiring}
          name="state-name"
          value={refused?.name ?? owner}
          autoComplete="off"
          spellCheck={false}
          onChange={(event) => type(event.target.value)}
          onBlur={() => setRefused(undefined)}
        />
      )}
    </Labelled>
  );
}
