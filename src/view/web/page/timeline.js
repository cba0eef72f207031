// One session's exchanges, with a bar for each call, and the selected one beside them.

import { saveCalls } from "./actions.js";
import { detail } from "./detail.js";
import { byId, clock, complaint, count, empty, fill, h, reconcile, show } from "./dom.js";
import { call, go, link, place } from "./server.js";

/**
 * @typedef {object} Row
 * @property {number} seq
 * @property {number} at
 * @property {string} sender
 * @property {string} kind
 * @property {string} title
 * @property {string | null} name
 * @property {string} asked
 * @property {string} answered
 * @property {string | null} status
 * @property {number | null} ms
 * @property {string | null} took
 * @property {number} faults
 */

const ARROWS = /** @type {Record<string, string>} */ ({ client: "→", server: "←", stderr: "·" });
const HINT = "Filter: status:error slower:1s tool:get*";

/** @param {Row} row */
export const isOpen = (row) => ["pending", "working", "input_required"].includes(row.status ?? "");

/** @param {Row} row */
export function badge(row) {
  const tone = isOpen(row) ? "open" : { ok: "good", error: "bad", unanswered: "bad" }[row.status ?? ""];
  return row.status && h("span", { class: `badge ${tone}` }, row.status.replace("_", " "));
}

/**
 * Where each bar starts and ends, from 0 to 1. Idle time is left out: calls that overlap share an axis, and the next
 * call starts at 0 again.
 * @param {Row[]} rows
 */
function bars(rows) {
  let [origin, end] = [0, -Infinity];
  const spans = rows.map((row) => {
    if (row.kind !== "request" || row.status === "listening") return undefined;
    if (row.at >= end) origin = row.at;
    const millis = isOpen(row) ? Date.now() - row.at : (row.ms ?? 0);
    end = Math.max(end, row.at + Math.min(millis, 60_000));
    return [row.at - origin, row.at - origin + millis];
  });
  const finished = spans.filter((span, index) => span && !isOpen(rows[index]));
  const longest = Math.max(1, ...finished.map((span) => span?.[1] ?? 0));
  return spans.map((span) => span?.map((millis) => Math.min(1, millis / longest)));
}

/** @returns {import("./server.js").View} */
export function timeline() {
  /** @type {Set<number>} */
  const marked = new Set();
  /** @type {Row[]} */
  let rows = [];
  let [listed, detailed, sessionId] = ["", "", 0];
  const onchange = () => go({ filter: filter.value, before: "", session: sessionId });
  const filter = h("input", { id: "filter", type: "search", placeholder: HINT, "aria-label": "Filter", onchange });
  const save = h("button", {}, "Save as recording");
  const [heading, above, below, body] = [h("div"), h("div"), h("div"), h("tbody")];
  const titles = ["", "Time", "Message", "Outcome", "Duration"].map((title) => h("th", { scope: "col" }, title));
  const table = h("table", { class: "timeline", "aria-label": "Exchanges" }, h("thead", {}, h("tr", {}, titles)), body);
  const scroller = h("div", { class: "scroller" }, above, table, below);
  const pane = h("section", { class: "detail", "aria-label": "Selected exchange" });
  const list = h("section", { class: "list" }, h("div", { class: "toolbar" }, heading, filter, save), scroller);

  /** @param {Row} row */
  function draw(row) {
    const onchange = () => {
      if (!marked.delete(row.seq)) marked.add(row.seq);
      fill(save, marked.size ? `Save ${count(marked.size, "call")}` : "Save as recording");
    };
    const box = { type: "checkbox", checked: marked.has(row.seq), "aria-label": `Select message ${row.seq}`, onchange };
    const onclick = (/** @type {MouseEvent} */ event) => {
      if (event.target instanceof HTMLInputElement || event.ctrlKey || event.metaKey) return;
      // The link was made before any later change of the filter.
      event.preventDefault();
      go({ session: sessionId, seq: row.seq });
    };
    const isCall = row.kind === "request";
    const title = [
      h("span", { class: "dim" }, `${ARROWS[row.sender]} ${row.title} `),
      h("b", {}, row.name),
      " ",
      row.asked,
    ];
    return h(
      "tr",
      { id: `row-${row.seq}`, class: isCall ? "" : "dim", onclick },
      h("td", {}, isCall && row.sender === "client" && h("input", box)),
      h("td", { class: "dim" }, clock(row.at)),
      h("td", {}, h("a", { href: link({ session: sessionId, seq: row.seq }) }, title)),
      h(
        "td",
        {},
        badge(row),
        row.faults > 0 && h("span", { class: "badge bad" }, count(row.faults, "fault")),
        h("span", { class: "answered" }, row.answered),
      ),
      h(
        "td",
        {},
        h("div", { class: "track" }, h("div", { class: `bar ${isOpen(row) ? "open" : row.status}` })),
        row.took ?? (isOpen(row) && "…"),
      ),
    );
  }

  function decorate() {
    bars(rows).forEach((span, index) => {
      const tr = body.children[index];
      const bar = /** @type {HTMLElement} */ (tr.querySelector(".bar"));
      tr.setAttribute("aria-selected", String(place().seq === String(rows[index].seq)));
      bar.hidden = !span;
      if (span) Object.assign(bar.style, { left: `${span[0] * 98}%`, width: `${(span[1] - span[0]) * 98}%` });
    });
  }

  /** @param {import("./server.js").Session} session */
  async function load(session) {
    const [wanted, { before, filter: text = "" }] = [listed, place()];
    const asked = { session: session.id, filter: text, before: before ? Number(before) : null };
    const page = await call("timeline", asked).catch((error) => ({ rows: [], error }));
    if (wanted !== listed) return;
    const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
    rows = page.rows;
    reconcile(body, rows, draw);
    const nothing = text
      ? empty("Nothing matches", "Try fewer terms.")
      : empty("No traffic yet", "It shows as it happens.");
    fill(above, page.hasEarlier && h("a", { class: "more", href: link({ before: rows[0].seq }) }, "Earlier"));
    fill(below, page.error ? complaint(page.error) : rows.length === 0 && nothing);
    if (before) below.append(h("a", { class: "more", href: link({ before: "" }) }, "Latest"));
    if (isAtEnd) scroller.scrollTop = scroller.scrollHeight;
  }

  const element = h("div", { class: "split" }, list, pane);
  document.addEventListener("keydown", (event) => {
    const isTyping =
      event.target instanceof Element && event.target.matches("input:not([type=checkbox]), textarea, select");
    if (!element.isConnected || isTyping || event.ctrlKey || event.metaKey || document.querySelector("dialog")) return;
    const step = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 }[event.key];
    const index = rows.findIndex((row) => String(row.seq) === place().seq);
    const next = step && (index < 0 ? rows.at(-1) : rows[index + step]);
    if (event.key === "/") filter.focus();
    else if (event.key === "Escape") go({ seq: "" });
    else if (next)
      (go({ session: sessionId, seq: next.seq }), byId(`row-${next.seq}`).scrollIntoView({ block: "nearest" }));
    else return;
    event.preventDefault();
  });

  return {
    element,
    async update(state, session) {
      if (!session) return;
      if (sessionId !== session.id) (marked.clear(), fill(save, "Save as recording"), fill(body));
      sessionId = session.id;
      const { seq, before, filter: text = "" } = place();
      if (document.activeElement !== filter) filter.value = text;
      const facts = [session.status, session.client, session.protocol].filter(Boolean).join(" · ");
      fill(heading, h("h2", { title: session.command }, session.name), h("p", { class: "dim" }, facts));
      save.onclick = () => saveCalls(session, [...marked]);
      const was = listed;
      listed = JSON.stringify([session.id, session.version, session.state, text, before]);
      if (was !== listed) await load(session);
      decorate();
      const selected = JSON.stringify([session.id, seq, rows.find((row) => String(row.seq) === seq)?.status]);
      pane.hidden = !seq;
      if (seq && detailed !== selected) show(pane, () => detail(state, session, Number(seq)));
      detailed = selected;
    },
  };
}
