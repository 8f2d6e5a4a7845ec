// Filters, each of which is a setting in the address.
import { choose, setting } from "../lib/address.js";
import { h, remembering } from "../lib/dom.js";
import { icon } from "./icons.js";

const optionsOf = remembering((/** @type {string[]} */ values) =>
  values.map((value) => h("option", { key: value, value }, value)),
);

/** @param {string} hint @param {() => void} [onLeave] For Enter and the down arrow. */
export function searchBox(hint, onLeave) {
  const input = h("input", {
    type: "search",
    placeholder: hint,
    "aria-label": hint,
    "aria-keyshortcuts": "/",
    maxlength: 200,
    spellcheck: "false",
    value: setting("q"),
    oninput: (/** @type {any} */ event) => choose({ q: event.target.value, page: "" }),
    onkeydown(/** @type {any} */ event) {
      if (event.key === "Escape" && !event.target.value) event.target.blur();
      if (!onLeave || (event.key !== "Enter" && event.key !== "ArrowDown")) return;
      event.preventDefault();
      onLeave();
    },
  });
  return h("label.search", {}, icon("search"), input, h("kbd", {}, "/"));
}

/** @param {string} name @param {string} any What no choice is called. @param {string[]} values */
export function menu(name, any, values) {
  const value = setting(name);
  const choices = value && !values.includes(value) ? [value, ...values] : values;
  const onchange = (/** @type {any} */ event) => choose({ [name]: event.target.value, page: "" });
  return h(
    "select",
    { "aria-label": name, class: value && "chosen", value, onchange },
    h("option", { value: "" }, any),
    optionsOf(choices),
  );
}

/**
 * @param {string} name
 * @param {string} usual
 * @param {[string, import("../lib/dom.js").Child][]} choices Values and labels.
 */
export function segments(name, usual, choices) {
  const buttons = choices.map(([value, label]) => {
    const onclick = () => choose({ [name]: value === usual ? "" : value });
    return h("button", { "aria-pressed": setting(name, usual) === value, onclick }, label);
  });
  return h("div.segments", { role: "group", "aria-label": name }, buttons);
}

/**
 * A choice among spans of time, and the number that has been chosen.
 * @param {string} name
 * @param {number} usual
 * @param {[number, string][]} choices
 */
export function spanChoice(name, usual, choices) {
  const [value] = choices.find(([each]) => String(each) === setting(name)) || [usual];
  return {
    value,
    control: segments(
      name,
      String(usual),
      choices.map(([each, label]) => [String(each), label]),
    ),
  };
}
