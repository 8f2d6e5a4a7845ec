// Light or dark: as the system has it, until the user chooses the other.
import { redraw } from "./dom.js";

const CHOICE = "drover-theme";
const DARK = "(prefers-color-scheme: dark)";

// Not from `watched`: Chromium sends no event for a change that a list has already been asked about.
const systemTheme = () => (matchMedia(DARK).matches ? "dark" : "light");

export const theme = () => localStorage.getItem(CHOICE) || systemTheme();

function apply() {
  document.documentElement.dataset.theme = theme();
  redraw();
}

export function switchTheme() {
  const other = theme() === "dark" ? "light" : "dark";
  if (other === systemTheme()) localStorage.removeItem(CHOICE);
  else localStorage.setItem(CHOICE, other);
  apply();
}

const watched = matchMedia(DARK);
watched.addEventListener("change", apply);
apply();
