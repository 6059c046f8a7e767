import { field, setField, typeOf } from "../circuit/document";
import { object, type Path } from "../json/value";
import { useForm } from "./context";
import * as fields from "./fields";
import { Section } from "./groups";
import { Handlers } from "./Handlers";
import { FieldInput, Fields, Labelled, Select } from "./inputs";

const pathsOf = (list: fields.Field[], at: Path = []) => list.map(({ key }) => [...at, key]);

function useOrigin() {
  const form = useForm();
  if (form.get("source") === undefined) return "list";
  return form.get("source", "function_id") === undefined ? "file" : "generator";
}

export function BatchBasics() {
  const origin = useOrigin();
  return (
    <>
      {origin === "list" && <Fields fields={[fields.COLLECTION_PATH]} />}
      {origin === "file" && <Fields fields={fields.FILE_SOURCE} at={["source"]} />}
      {origin === "generator" && <Fields fields={fields.GENERATOR_SOURCE} at={["source"]} />}
      <Fields fields={[fields.COLLECTION_VARIABLE]} />
      <div className="pairs">
        <BindType name="bind" field={fields.bindType("Bind Type")} />
        <Fields fields={[fields.DEGREE]} />
      </div>
      <BindTarget name="bind" />
    </>
  );
}

export function BatchSections() {
  const form = useForm();
  const origin = useOrigin();
  const running = [...fields.BATCH_RUNNING, fields.keepResults(origin === "list")];
  const bindFields = bindOptions(typeOf(form.get("bind")));

  function setOrigin(chosen: string | undefined) {
    const sources = { file: object({ file: "" }), generator: object({ function_id: "" }) };
    const source = chosen === "file" || chosen === "generator" ? sources[chosen] : undefined;
    const cleared = setField(form.circuit, form.owner, ["collection_path"], undefined);
    form.change(setField(cleared, form.owner, ["source"], source));
  }

  return (
    <>
      <Section title="Items" paths={[...pathsOf(fields.BATCH_ITEMS), ["source"]]}>
        <Labelled label="Items Come From">
          {(wiring) => (
            <Select
              {...wiring}
              name="source"
              value={origin}
              onChoose={setOrigin}
              options={[
                ["list", "A list in the input"],
                ["file", "A file"],
                ["generator", "A generator function"],
              ]}
            />
          )}
        </Labelled>
        <Fields fields={fields.BATCH_ITEMS} />
      </Section>
      {origin === "file" && (
        <Section title="Reading the file" paths={pathsOf(fields.FILE_OPTIONS, ["source"])}>
          <Fields fields={fields.FILE_OPTIONS} at={["source"]} />
        </Section>
      )}
      <Section title="Each call" paths={[...pathsOf(bindFields, ["bind"]), ["bind", "on_error"]]}>
        <BindOptions name="bind" />
      </Section>
      <Section title="Pace and limits" paths={pathsOf(running)}>
        <Fields fields={running} />
      </Section>
      <Section title="All-or-nothing blocks" paths={[...pathsOf(fields.BLOCKS), ["undo"]]}>
        <Fields fields={fields.BLOCKS} />
        <BindType name="undo" field={fields.bindType("Undo Type", "No undo")} />
        <BindTarget name="undo" />
        {form.get("undo") && <BindOptions name="undo" />}
      </Section>
    </>
  );
}

type BindName = "bind" | "undo";

function bindOptions(type: string): fields.Field[] {
  const request = type === "webhook" ? fields.REQUEST : [];
  return [
    ...request,
    ...(fields.CALL_OPTIONS.get(type) ?? []),
    fields.BIND_PARAMETERS,
    fields.DESCRIPTION,
  ];
}

function BindType({ name, field: choice }: { name: BindName; field: fields.Field }) {
  const form = useForm();
  // The other fields belong to the old type. Only the handlers suit every type.
  const choose = (type: string | undefined) =>
    form.set([name], type && object({ type, on_error: field(form.get(name), "on_error") }));
  return <FieldInput field={choice} path={[name, "type"]} onChoose={choose} />;
}

function BindTarget({ name }: { name: BindName }) {
  const callee = fields.CALLEES.get(typeOf(useForm().get(name)));
  const label = name === "undo" ? `Undo ${callee?.label}` : `${callee?.label}`;
  return callee && <Fields fields={[{ ...callee, label }]} at={[name]} />;
}

function BindOptions({ name }: { name: BindName }) {
  return (
    <>
      <Fields fields={bindOptions(typeOf(useForm().get(name)))} at={[name]} />
      <p className="hint">A handler here retries one item by itself.</p>
      <Handlers at={[name]} />
    </>
  );
}
