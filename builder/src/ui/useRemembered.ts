import { useState } from "react";

/** Text that lasts as long as the tab. */
export function useRemembered(name: string, initial: string) {
  const key = `latchwork.${name}`;
  const [value, setValue] = useState(() => sessionStorage.getItem(key) ?? initial);
  function remember(text: string) {
    setValue(text);
    try {
      sessionStorage.setItem(key, text);
    } catch {
      // Too large to store, so it lasts only as long as the screen.
      sessionStorage.removeItem(key);
    }
  }
  return [value, remember] as const;
}
