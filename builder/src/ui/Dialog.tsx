import { X } from "lucide-react";
import { type ComponentProps, type ReactNode, useEffect, useId, useRef, useState } from "react";
import { IconButton } from "./controls";
import { ErrorNotice } from "./notices";
import { useAction } from "./useAction";

interface Action {
  label: string;
  run: () => unknown;
  danger?: boolean;
  disabled?: boolean;
  /** It calls something, so neither Enter nor the second half of a double click can send it. */
  deliberate?: boolean;
  /** It checks the fields in its own words, and then leads to the dialog's next step. */
  reviews?: boolean;
}

interface DialogProps {
  title: string;
  wide?: boolean;
  onClose: () => void;
  /** Puts Back in place of Cancel. */
  onBack?: () => void;
  /** The main button. The dialog closes when `run` succeeds, and shows why if it does not. */
  action?: Action;
  children: ReactNode;
}

export function Dialog({ title, wide, onClose, onBack, action, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  // Closing the element, rather than just removing it, hands the focus back to its opener.
  const close = () => dialog.current?.close();
  const submit = useAction(async () => {
    await action?.run();
    if (!action?.reviews) close();
  });
  // A plan is there to be read, and a phone's keyboard would cover it.
  const [startsTyping] = useState(!action?.deliberate);
  useEffect(() => {
    dialog.current?.showModal();
    if (!startsTyping) return;
    const first =
      ".body :is(input:not([type=file], [type=checkbox], [type=radio]), .code-editor, .state-choice)";
    dialog.current?.querySelector<HTMLElement>(first)?.focus();
  }, [startsTyping]);

  return (
    <dialog ref={dialog} className={wide ? "wide" : ""} aria-labelledby={titleId} onClose={onClose}>
      <form
        onKeyDown={(event) => event.stopPropagation()}
        onSubmit={(event) => {
          event.preventDefault();
          if (action && !action.disabled && !action.deliberate) void submit.run();
        }}
      >
        <header>
          <h2 id={titleId}>{title}</h2>
          <IconButton icon={X} label="Close" onClick={close} />
        </header>
        <div className="body">{children}</div>
        {submit.error && (
          <div className="refusal">
            <ErrorNotice error={submit.error} />
          </div>
        )}
        {(action || onBack) && (
          <footer>
            <button
              type="button"
              onClick={() => {
                submit.dismiss();
                (onBack ?? close)();
              }}
            >
              {onBack ? "Back" : "Cancel"}
            </button>
            {action && (
              <button
                key={`${action.deliberate}`}
                className={action.danger ? "danger" : "primary"}
                formNoValidate={action.reviews}
                disabled={action.disabled || submit.busy}
                {...(action.deliberate && deliberately(submit.run))}
              >
                {action.label}
              </button>
            )}
          </footer>
        )}
      </form>
    </dialog>
  );
}

/** A single click presses such a button, and so does the space bar. */
function deliberately(run: () => unknown): ComponentProps<"button"> {
  return {
    type: "button",
    onClick: (event) => event.detail < 2 && run(),
    onKeyDown: (event) => event.key === "Enter" && event.preventDefault(),
  };
}
