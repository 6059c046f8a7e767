import { X } from "lucide-react";
import { type ReactNode, useEffect, useId, useRef } from "react";
import { IconButton } from "./controls";
import { ErrorNotice } from "./notices";
import { useAction } from "./useAction";

interface DialogProps {
  title: string;
  wide?: boolean;
  onClose: () => void;
  /** The main button. The dialog closes when `run` succeeds, and shows why if it does not. */
  action?: { label: string; run: () => unknown; danger?: boolean; disabled?: boolean };
  children: ReactNode;
}

export function Dialog({ title, wide, onClose, action, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  // Closing the element, rather than just removing it, hands the focus back to its opener.
  const close = () => dialog.current?.close();
  const submit = useAction(async () => {
    await action?.run();
    close();
  });
  useEffect(() => {
    dialog.current?.showModal();
    const first = ".body :is(input:not([type=file]), .code-editor, .state-choice)";
    dialog.current?.querySelector<HTMLElement>(first)?.focus();
  }, []);

  return (
    <dialog ref={dialog} className={wide ? "wide" : ""} aria-labelledby={titleId} onClose={onClose}>
      <form
        onKeyDown={(event) => event.stopPropagation()}
        onSubmit={(event) => {
          event.preventDefault();
          if (!action?.disabled) void submit.run();
        }}
      >
        <header>
          <h2 id={titleId}>{title}</h2>
          <IconButton icon={X} label="Close" onClick={close} />
        </header>
        <div className="body">
          {children}
          <ErrorNotice error={submit.error} />
        </div>
        {action && (
          <footer>
            <button type="button" onClick={close}>
              Cancel
            </button>
            <button
              className={action.danger ? "danger" : "primary"}
              disabled={action.disabled || submit.busy}
            >
              {action.label}
            </button>
          </footer>
        )}
      </form>
    </dialog>
  );
}
