/** The bearer token. It lives as long as the tab, and never stays in the address bar. */
import { useSyncExternalStore } from "react";

const KEY = "latchwork.token";
const CHANGED = "latchwork:token";

export function currentToken(): string | null {
  return sessionStorage.getItem(KEY);
}

/** An empty token records that the server refused the last one. */
export function setToken(token: string): void {
  sessionStorage.setItem(KEY, token);
  dispatchEvent(new Event(CHANGED));
}

export function takeTokenFromLink(): void {
  if (!location.hash.startsWith("#token=")) return;
  const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  history.replaceState(null, "", "#/circuits");
  setToken(token ?? "");
}

function subscribe(notify: () => void) {
  addEventListener(CHANGED, notify);
  return () => removeEventListener(CHANGED, notify);
}

export function useToken(): string | null {
  return useSyncExternalStore(subscribe, currentToken);
}
