import { useState } from "react";

/** Something a button asks of the server: whether it is under way, and how it last failed. */
export function useAction<Arguments extends unknown[]>(act: (...args: Arguments) => unknown) {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<Error>();
  async function run(...args: Arguments) {
    if (busy) return;
    setBusy(true);
    setError(undefined);
    try {
      await act(...args);
    } catch (failure) {
      setError(failure as Error);
    } finally {
      setBusy(false);
    }
  }
  return { run, busy, error, dismiss: () => setError(undefined) };
}
