import { CopyPlus, Settings2, Trash2 } from "lucide-react";
import { useState } from "react";
import { apiPath, request } from "../api/client";
import { isStateType, STATE_TYPES } from "../circuit/catalogue";
import { typeOf } from "../circuit/document";
import { duplicateState } from "../circuit/edits";
import { useForm } from "../forms/context";
import { SETTINGS } from "../forms/fields";
import { Fields } from "../forms/inputs";
import { StateForm } from "../forms/StateForm";
import { go, to } from "../routes";
import { IconButton } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { StateIcon } from "../ui/StateIcon";
import { forgetDraft } from "./drafts";
import { FindState } from "./FindState";
import type { OpenDraft } from "./useDraft";

interface InspectorProps {
  draft: OpenDraft;
  onRename: (name: string) => void;
  onSelect: (name: string | undefined) => void;
  onRemove: (name: string) => void;
}

export function Inspector({ draft, onRename, onSelect, onRemove }: InspectorProps) {
  const form = useForm();
  if (form.owner === "$circuit") return <CircuitSettings draft={draft} onSelect={onSelect} />;
  const type = typeOf(form.get());
  function duplicate() {
    const copy = duplicateState(form.circuit, form.owner);
    form.change(copy.circuit);
    onSelect(copy.name);
  }
  return (
    <>
      <header className="side-head">
        <StateIcon type={type} />
        <h2>{isStateType(type) ? STATE_TYPES[type].title : "Unknown type"}</h2>
        <IconButton
          icon={Settings2}
          label="The circuit's settings"
          onClick={() => onSelect(undefined)}
        />
        <IconButton icon={CopyPlus} label="Duplicate the state" onClick={duplicate} />
        <IconButton icon={Trash2} label="Delete the state" onClick={() => onRemove(form.owner)} />
      </header>
      <StateForm onRename={onRename} />
    </>
  );
}

function CircuitSettings({
  draft: { id, version },
  onSelect,
}: Pick<InspectorProps, "draft" | "onSelect">) {
  const [deleting, setDeleting] = useState(false);
  async function remove() {
    if (version !== null) await request(apiPath(["circuits", id], { version }), "DELETE");
    forgetDraft(id);
    go(to.circuits());
  }
  return (
    <div className="stack padded">
      <FindState onSelect={onSelect} />
      <p className="hint">These apply to the whole circuit. Select a state to edit it.</p>
      <Fields fields={SETTINGS} />
      <button className="add" onClick={() => setDeleting(true)}>
        <Trash2 />
        Delete this circuit…
      </button>
      {deleting && (
        <Dialog
          title={`Delete ${id}?`}
          onClose={() => setDeleting(false)}
          action={{ label: "Delete", danger: true, run: remove }}
        >
          <p>Its file and any unsaved edits are removed. Its executions stay in the journal.</p>
        </Dialog>
      )}
    </div>
  );
}
