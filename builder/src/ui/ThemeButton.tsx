import { Monitor, Moon, Sun } from "lucide-react";
import { useState } from "react";
import { IconButton } from "./controls";

const KEY = "latchwork.theme";
const THEMES = {
  system: { icon: Monitor, next: "light" },
  light: { icon: Sun, next: "dark" },
  dark: { icon: Moon, next: "system" },
} as const;

export function applySavedTheme(): keyof typeof THEMES {
  const saved = localStorage.getItem(KEY);
  const theme = saved === "light" || saved === "dark" ? saved : "system";
  document.documentElement.dataset.theme = theme;
  return theme;
}

export function ThemeButton() {
  const [theme, setTheme] = useState(applySavedTheme);
  const { icon, next } = THEMES[theme];
  const change = () => {
    localStorage.setItem(KEY, next);
    setTheme(applySavedTheme());
  };
  return <IconButton icon={icon} label={`Theme: ${theme}. Switch to ${next}`} onClick={change} />;
}
