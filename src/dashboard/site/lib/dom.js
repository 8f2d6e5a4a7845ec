// Describes a page as a tree, and brings the document into line with it. Elements that stay keep
// their focus, selection and scroll position. A string only ever becomes a text node.

/**
 * Besides attributes: `key` tells siblings apart, `style` is an object, `onclick` and the like are
 * handlers, and `after` is given the element once each drawing is done.
 * @typedef {Record<string, any>} Props
 * @typedef {{tag: string, props: Props, children: View[], text: string, node?: any}} View
 * @typedef {View | string | number | boolean | null | undefined | Children} Child
 * @typedef {Child[]} Children
 */

const SVG = "http://www.w3.org/2000/svg";

/** @type {(() => void)[]} */
let afterwards = [];

/**
 * @param {string} selector A tag, perhaps with classes: "div.card.wide".
 * @param {Props} props
 * @param {Children} children
 * @returns {View}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  if (props.class) classes.push(props.class);
  const all = classes.length > 0 ? { ...props, class: classes.join(" ") } : props;
  return { tag, props: all, children: flatten(children, []), text: "" };
}

/** @param {Children} children @param {View[]} views */
function flatten(children, views) {
  for (const child of children) {
    if (Array.isArray(child)) {
      flatten(child, views);
    } else if (typeof child === "object" && child !== null) {
      views.push(child);
    } else {
      // What is left out keeps its place, so that its siblings keep their elements.
      const text = typeof child === "string" || typeof child === "number" ? String(child) : "";
      views.push({ tag: "", props: {}, children: [], text });
    }
  }
  return views;
}

/** @param {any} element @param {string} name @param {any} old @param {any} value */
function setProp(element, name, old, value) {
  if (name === "style") {
    for (const key of Object.keys({ ...old, ...value })) {
      const wanted = value && key in value ? String(value[key]) : "";
      if (!old || String(old[key]) !== wanted) element.style.setProperty(key, wanted);
    }
  } else if (name.startsWith("on")) {
    element[name] = value || null;
  } else if (value === undefined || (value === false && !name.startsWith("aria-"))) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value);
  }
}

/** @param {Element} parent @param {View | undefined} old @param {View} view */
function update(parent, old, view) {
  if (old === view) return;
  if (view.tag === "") {
    view.node = old ? old.node : document.createTextNode(view.text);
    if (old && old.text !== view.text) view.node.data = view.text;
    return;
  }
  if (old) view.node = old.node;
  else if (view.tag === "svg" || parent.namespaceURI === SVG)
    view.node = document.createElementNS(SVG, view.tag);
  else view.node = document.createElement(view.tag);

  const { key: _key, after, value, ...props } = view.props;
  const {
    key: _oldKey,
    after: _after,
    value: _value,
    ...before
  } = old ? old.props : /** @type {Props} */ ({});
  for (const name of Object.keys({ ...before, ...props })) {
    if (before[name] !== props[name]) setProp(view.node, name, before[name], props[name]);
  }
  updateChildren(view.node, old ? old.children : [], view.children);
  if (value !== undefined && (!old || view.node.value !== value)) view.node.value = value;
  if (after) afterwards.push(() => after(view.node));
}

/** @param {Element} parent @param {View[]} olds @param {View[]} views */
function updateChildren(parent, olds, views) {
  /** @param {View} view @param {number} place */
  const identify = (view, place) =>
    view.props.key === undefined ? `${view.tag}#${place}` : `${view.tag}:${view.props.key}`;
  const kept = new Map(olds.map((old, place) => [identify(old, place), old]));
  const gone = new Set(olds);
  views.forEach((view, place) => {
    const old = kept.get(identify(view, place));
    update(parent, old && gone.delete(old) ? old : undefined, view);
  });
  for (const old of gone) old.node.remove();
  let next = parent.firstChild;
  for (const view of views) {
    if (view.node === next) next = view.node.nextSibling;
    else parent.insertBefore(view.node, next);
  }
}

/**
 * Describes each object once, so that drawing it again costs nothing.
 * @template {object} Subject
 * @param {(subject: Subject) => View[]} describe It must depend on nothing else.
 */
export function remembering(describe) {
  /** @type {WeakMap<Subject, View[]>} */
  const known = new WeakMap();
  return (/** @type {Subject} */ subject) => {
    const views = known.get(subject) || describe(subject);
    known.set(subject, views);
    return views;
  };
}

let draw = () => {};
let scheduled = false;

/** Draws once before the next frame, however often it is called. */
export function redraw() {
  if (scheduled) return;
  scheduled = true;
  requestAnimationFrame(() => {
    scheduled = false;
    draw();
  });
}

/** @param {Element} root @param {() => View} describe */
export function mount(root, describe) {
  /** @type {View[]} */
  let shown = [];
  draw = () => {
    const views = [describe()];
    const focused = document.activeElement;
    updateChildren(root, shown, views);
    shown = views;
    // An element that is moved loses the focus.
    if (
      focused instanceof HTMLElement &&
      focused.isConnected &&
      focused !== document.activeElement
    ) {
      focused.focus({ preventScroll: true });
    }
    const due = afterwards;
    afterwards = [];
    for (const action of due) action();
  };
  redraw();
}
