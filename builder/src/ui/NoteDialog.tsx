import { type ReactNode, useState } from "react";
import { TextField } from "./controls";
import { Dialog } from "./Dialog";

interface NoteDialogProps {
  title: string;
  label: string;
  /** The person must say why. */
  needsNote?: boolean;
  danger?: boolean;
  disabled?: boolean;
  run: (note: string | undefined) => unknown;
  onClose: () => void;
  children: ReactNode;
}

/** Says what an act will do, and takes a note that is kept with it. */
export function NoteDialog(props: NoteDialogProps) {
  const { title, label, needsNote, danger, run, onClose, children } = props;
  const [text, setText] = useState("");
  const note = text.trim() || undefined;
  const disabled = props.disabled || (needsNote && !note);
  return (
    <Dialog
      title={title}
      onClose={onClose}
      action={{ label, danger, disabled, deliberate: true, run: () => run(note) }}
    >
      {children}
      <TextField
        label={needsNote ? "Reason" : "Note"}
        hint={`${needsNote ? "" : "Optional. "}It is kept in the history, with your name.`}
        value={text}
        onChange={setText}
      />
    </Dialog>
  );
}
