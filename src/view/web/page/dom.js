// Building elements. A child that is a string always becomes text, so traffic is never taken for markup.

/** @typedef {Node | string | number | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} [properties] `class`, `role` and `aria-*` are attributes, and the rest properties.
 * @param {(Child | Child[])[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (/^(class|role|aria-.*)$/.test(name)) element.setAttribute(name, value);
    else Object.assign(element, { [name]: value });
  }
  return fill(element, ...children);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {(Child | Child[])[]} children
 */
export function fill(element, ...children) {
  const present = children.flat().filter((child) => child || child === 0);
  element.replaceChildren(...present.map((child) => (child instanceof Node ? child : visible(String(child)))));
  return element;
}

/**
 * Shows the characters that reorder text or cannot be seen.
 * @param {string} text
 */
function visible(text) {
  const hidden = /(?![\t\n\r]|\u200c|\u200d|\ufe0e|\ufe0f)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;
  return text.replace(hidden, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} title
 * @param {(Child | Child[])[]} advice What to do next.
 */
export function empty(title, ...advice) {
  return h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, ...advice));
}

/** @param {unknown} error */
export function complaint(error) {
  return h("p", { class: "complaint", role: "alert" }, error instanceof Error ? error.message : String(error));
}

/**
 * Fills an element with what `work` gives, or with its error, unless newer work has begun there.
 * @param {HTMLElement} element
 * @param {() => Promise<Child | Child[]>} work
 */
export async function show(element, work) {
  const turn = (element.dataset.turn = String(Number(element.dataset.turn ?? 0) + 1));
  const content = await work().catch(complaint);
  if (element.dataset.turn === turn) fill(element, content);
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Draws only the items that have changed, so that focus and selection survive live updates.
 * @template Item
 * @param {Element} parent
 * @param {Item[]} items
 * @param {(item: Item) => Element} draw
 */
export function reconcile(parent, items, draw) {
  const keys = items.map((item) => JSON.stringify(item));
  const wanted = new Set(keys);
  [...parent.children].filter((child) => !wanted.has(drawnFrom.get(child) ?? "")).forEach((child) => child.remove());
  items.forEach((item, index) => {
    const there = parent.children[index];
    if (there && drawnFrom.get(there) === keys[index]) return;
    drawnFrom.set(parent.insertBefore(draw(item), there ?? null), keys[index]);
  });
}

/**
 * @param {Record<string, () => Child | Child[]>} panels
 * @param {string} [chosen]
 * @param {(name: string) => void} [onChoice]
 */
export function tabs(panels, chosen = "", onChoice = () => {}) {
  const panel = h("div", { role: "tabpanel" });
  const choose = (/** @type {string} */ name) => {
    buttons.forEach((button) => button.setAttribute("aria-selected", String(button.textContent === name)));
    fill(panel, panels[name]());
  };
  const buttons = Object.keys(panels).map((name) =>
    h("button", { role: "tab", type: "button", onclick: () => (choose(name), onChoice(name)) }, name),
  );
  choose(chosen in panels ? chosen : Object.keys(panels)[0]);
  return [h("div", { role: "tablist" }, buttons), panel];
}

/**
 * Resolves to what `accept` gives, or to `undefined` if it is cancelled. While `accept` fails, it stays open.
 * @template Result
 * @param {string} title
 * @param {Child[]} content
 * @param {[string, string?]} verbs For the two buttons.
 * @param {() => Promise<Result> | Result} accept
 * @returns {Promise<Result | undefined>}
 */
export function dialog(title, content, [verb, refusal = "Cancel"], accept) {
  return new Promise((resolve) => {
    const trouble = h("div");
    const submit = h("button", { class: "primary" }, verb);
    const onsubmit = async (/** @type {Event} */ event) => {
      event.preventDefault();
      submit.disabled = true;
      await show(trouble, async () => (resolve(await accept()), box.close(), null));
      submit.disabled = false;
    };
    const cancel = refusal && h("button", { type: "button", onclick: () => box.close() }, refusal);
    const form = h("form", { onsubmit }, h("h2", {}, title), content, trouble, h("footer", {}, cancel, submit));
    const box = h("dialog", { "aria-label": title, onclose: () => (resolve(undefined), box.remove()) }, form);
    document.body.appendChild(box).showModal();
  });
}

/** @param {number} millis Since 1970. */
export function clock(millis) {
  const parts = /** @type {const} */ ({ hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
  return new Date(millis).toLocaleTimeString([], parts);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
}
