// Builds elements, and updates the page to match them. Text only ever becomes a text node.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

const SVG_TAGS = new Set(["svg", "g", "path", "line", "circle", "rect", "text"]);
/** The attributes that may be functions. */
const HANDLERS = ["onclick", "oninput", "onsubmit"];

/** Asks for the page to be drawn again, or for its data to be fetched again first. */
export const redraw = () => dispatchEvent(new Event("redraw"));
export const reload = () => dispatchEvent(new Event("reload"));

/** What is typed or chosen in a field. @param {Event | string} from its event, or its id */
export function typed(from) {
  const field = typeof from === "string" ? document.getElementById(from) : from.target;
  return /** @type {HTMLInputElement | null} */ (field)?.value ?? "";
}

/**
 * @param {string} name a tag with its classes, such as "p.note"
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function h(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length > 0) element.setAttribute("class", classes.join(" "));
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, key, value);
    else if (value !== undefined && value !== false) element.setAttribute(key, String(value));
  }
  element.append(...present(children.flat()));
  return element;
}

/** @type {(title: string, note: string, ...content: Child[]) => Element} */
export const card = (title, note, ...content) =>
  h("section.card", { "data-key": title }, h("h2", {}, title), h("p.note", {}, note), content);

/** @type {(label: string, onclick: () => unknown, look?: string) => Element} */
export const button = (label, onclick, look = "button") =>
  h(`button.${look}`, { type: "button", "data-key": label, onclick }, label);

/** @type {(name: string, control: Element) => Element} */
export const field = (name, control) => h("label.field", { "data-key": name }, h("span", {}, name), control);

/** @param {Child[]} children */
function present(children) {
  return children.flatMap((child) => (child ? [typeof child === "string" ? new Text(child) : child] : []));
}

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element ? node.getAttribute("data-key") : null);

/**
 * Changes only what differs, so that the focus, a selection and typed text outlast each refresh. An element with a
 * `data-key` stays the same element wherever it goes; the others are matched in their order.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, children) {
  const before = [...parent.childNodes];
  const unkeyed = before.filter((node) => keyOf(node) === null);
  const keyed = new Map(before.map((node) => [keyOf(node), node]));
  const nodes = present(children).map((node) => {
    const old = keyOf(node) === null ? unkeyed.shift() : keyed.get(keyOf(node));
    keyed.delete(keyOf(node));
    if (old?.nodeName !== node.nodeName) return node;
    if (old instanceof Element && node instanceof Element) updateElement(old, node);
    else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
    return old;
  });
  const kept = new Set(nodes);
  for (const node of before) if (!kept.has(node)) node.remove();
  nodes.forEach((node, index) => {
    // To move an element takes the focus from it, so those before it move instead.
    if (node.contains(document.activeElement)) {
      while (parent.childNodes[index] !== node) parent.childNodes[index].remove();
    } else if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

/**
 * @param {Element} old
 * @param {Element} wanted
 */
function updateElement(old, wanted) {
  // The reader opens or closes a <details>, and it stays so.
  const isOurs = (/** @type {string} */ name) => name !== "open";
  for (const name of HANDLERS) Reflect.set(old, name, Reflect.get(wanted, name));
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && isOurs(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value && isOurs(name)) old.setAttribute(name, value);
  }
  update(old, [...wanted.childNodes]);
}
