// Messages as people read them: a tree, raw text and rendered content. All three draw a little at a time.

import { fill, h } from "./dom.js";

const CHARACTERS = 20_000;
const MEMBERS = 100;

/** A number that JavaScript would round. */
class Digits extends String {}

/**
 * @param {string} text
 * @returns {any} `undefined` if it is not JSON.
 */
export function parse(text) {
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const exact = (_, value, context) =>
    typeof value === "number" && context && context.source.length > 15 ? new Digits(context.source) : value;
  try {
    return JSON.parse(text, text.length < 1e6 ? exact : undefined);
  } catch {
    return undefined;
  }
}

/**
 * @param {HTMLElement} parent
 * @param {number} total
 * @param {number} step
 * @param {(from: number, to: number) => Node[]} draw
 */
function inSteps(parent, total, step, draw, from = 0) {
  parent.append(...draw(from, from + step));
  if (from + step >= total) return parent;
  const onclick = () => (more.remove(), inSteps(parent, total, step, draw, from + step));
  const more = h("button", { class: "more", onclick }, `Show more (${(total - from - step).toLocaleString()} left)`);
  parent.append(more);
  return parent;
}

/**
 * @param {string} text
 * @param {"pre" | "span"} [tag]
 */
export function long(text, tag = "pre") {
  const step = tag === "pre" ? CHARACTERS : CHARACTERS / 40;
  return inSteps(h(tag), text.length, step, (from, to) => [h("span", {}, text.slice(from, to))]);
}

/**
 * @param {any} value
 * @param {string} [key]
 * @returns {HTMLElement}
 */
export function tree(value, key, depth = 0) {
  const label = key !== undefined && h("span", { class: "key" }, `${key.slice(0, 200)}: `);
  const isList = Array.isArray(value);
  const keys = value && typeof value === "object" && !(value instanceof Digits) ? Object.keys(value) : [];
  if (keys.length === 0) {
    const shown = long(value instanceof Digits ? String(value) : JSON.stringify(value), "span");
    shown.className = typeof value === "string" ? "string" : "literal";
    return h("div", { class: "node" }, label, shown);
  }
  const members = h("div", { class: "members" });
  const draw = () => {
    if (members.hasChildNodes()) return;
    const child = (/** @type {string} */ name) => tree(value[name], name, depth + (keys.length > 10 ? 3 : 1));
    inSteps(members, keys.length, MEMBERS, (from, to) => keys.slice(from, to).map(child));
  };
  const size = h("span", { class: "dim" }, isList ? `[${keys.length}]` : `{${keys.length}}`);
  const open = depth < 5 && key !== "_meta";
  if (open) draw();
  return h("details", { class: "node", open, ontoggle: draw }, h("summary", {}, label, size), members);
}

/**
 * The blocks of a tool's result, a resource or a prompt.
 * @param {any} message
 */
export function content(message) {
  const result = message?.result ?? {};
  const blocks = [result.content, result.contents, result.messages].filter(Array.isArray).flat();
  const drawn = blocks.slice(0, MEMBERS).map((item) => block(item?.content ?? item));
  const failure = message?.error && long(`${message.error.code} ${message.error.message}`);
  const parts = [...drawn, failure, result.structuredContent !== undefined && tree(result.structuredContent)];
  const className = failure || result.isError ? "content failed" : "content";
  return parts.some(Boolean) ? fill(h("div", { class: className }), parts) : undefined;
}

/** @param {any} item */
function block(item) {
  const { text, mimeType, data, blob } = item?.resource ?? item ?? {};
  const src = `data:${mimeType};base64,${data ?? blob}`;
  if (typeof text === "string") return long(text);
  if (/^image\/[\w.+-]+$/.test(mimeType) && (data ?? blob))
    return h("img", { src, alt: `An image of type ${mimeType}` });
  if (/^audio\/[\w.+-]+$/.test(mimeType) && (data ?? blob)) return h("audio", { src, controls: true });
  return tree(item ?? null);
}
