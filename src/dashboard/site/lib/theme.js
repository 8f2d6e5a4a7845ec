// Light or dark: as the system has it, until the user chooses the other.
import { redraw } from "./dom.js";

const CHOICE = "drover-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

const systemTheme = () => (systemIsDark.matches ? "dark" : "light");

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

systemIsDark.addEventListener("change", apply);
apply();
