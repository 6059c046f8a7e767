import { CopyPlus, Settings2, Trash2 } from "lucide-react";
import { useMay } from "../api/session";
import { kindOf } from "../circuit/catalogue";
import { duplicateState } from "../circuit/edits";
import { useForm } from "../forms/context";
import { ShapeForm } from "../forms/ShapeForm";
import { StateForm } from "../forms/StateForm";
import { IconButton } from "../ui/controls";
import { StateIcon } from "../ui/StateIcon";
import { FindState } from "./FindState";

interface InspectorProps {
  onRename: (name: string) => void;
  onSelect: (name: string | undefined) => void;
  onRemove: (name: string) => void;
}

export function Inspector({ onRename, onSelect, onRemove }: InspectorProps) {
  const form = useForm();
  const mayEdit = useMay("admin");
  if (form.owner === "$circuit") {
    return (
      <div className="fields padded">
        <FindState onSelect={onSelect} />
        <p className="hint">These apply to the whole circuit. Select a state for its own fields.</p>
        <fieldset className="form fields" disabled={!mayEdit}>
          <ShapeForm shape={form.schema.$defs?.Settings ?? {}} at={[]} />
        </fieldset>
      </div>
    );
  }
  const kind = kindOf(form.get());
  function duplicate() {
    const copy = duplicateState(form.circuit, form.owner);
    form.change(copy.circuit);
    onSelect(copy.name);
  }
  return (
    <>
      <header className="side-head">
        <StateIcon type={kind.icon} />
        <h2>{kind.title}</h2>
        <IconButton
          icon={Settings2}
          label="The circuit's settings"
          onClick={() => onSelect(undefined)}
        />
        {mayEdit && (
          <>
            <IconButton icon={CopyPlus} label="Duplicate the state" onClick={duplicate} />
            <IconButton
              icon={Trash2}
              label="Delete the state"
              onClick={() => onRemove(form.owner)}
            />
          </>
        )}
      </header>
      <fieldset className="form" disabled={!mayEdit}>
        <StateForm onRename={onRename} />
      </fieldset>
    </>
  );
}
