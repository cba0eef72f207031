// A session's figures for each tool, and its inventory.

import { count, empty, h, show } from "./dom.js";
import { call, link, place } from "./server.js";
import { tree } from "./tree.js";

export const LISTS = /** @type {const} */ ([
  ["tools", "Tools", "name"],
  ["resources", "Resources", "uri"],
  ["resourceTemplates", "Resource templates", "uriTemplate"],
  ["prompts", "Prompts", "name"],
]);

/** @param {import("./server.js").Finding[]} all */
export function findings(all) {
  return all
    .slice(0, 200)
    .map((finding) =>
      h(
        "div",
        { class: `finding ${finding.level}` },
        h("p", {}, h("b", {}, finding.name), " ", finding.message, " ", h("span", { class: "dim" }, finding.rule)),
        finding.witness !== undefined && h("pre", {}, JSON.stringify(finding.witness)),
      ),
    );
}

/** @param {any} tool */
export function hint({ annotations }) {
  if (annotations?.destructiveHint === true) return h("span", { class: "badge bad" }, "destructive");
  return annotations?.readOnlyHint === true && h("span", { class: "badge good" }, "read-only");
}

/**
 * A view that is drawn anew when its session has changed, at most once a second.
 * @param {(session: import("./server.js").Session) => Promise<Node[]>} draw
 * @returns {import("./server.js").View}
 */
function report(draw) {
  const element = h("div", { class: "scroller padded report" });
  let [drawn, timer, sessionId] = ["", 0, 0];
  return {
    element,
    update(_, session) {
      const now = JSON.stringify([session?.id, session?.version, place().filter]);
      if (!session || drawn === now || (timer && sessionId === session.id)) return;
      [drawn, sessionId] = [now, session.id];
      timer = window.setTimeout(() => (timer = 0), 1000);
      show(element, () => draw(session));
    },
  };
}

/**
 * @param {string} title
 * @param {[string, string]} legend The dark part of each bar, and its whole.
 * @param {{tool: string, part: number, whole: number, label: string}[]} rows
 */
function chart(title, legend, rows) {
  const most = Math.max(...rows.map((row) => row.whole)) || 1;
  const bar = (/** @type {number} */ value, /** @type {string} */ tone) => {
    const element = h("div", { class: `bar ${tone}`, hidden: value === 0 });
    element.style.width = `${(value / most) * 100}%`;
    return element;
  };
  const lines = rows
    .toSorted((a, b) => b.whole - a.whole)
    .slice(0, 30)
    .map((row) => [
      h("a", { href: link({ view: "", filter: `tool:"${row.tool}"`, seq: "" }) }, row.tool),
      h("div", { class: "track" }, bar(row.whole, "faint"), bar(row.part, legend[0] === "errors" ? "error" : "")),
      h("span", { class: "dim" }, row.label),
    ]);
  const caption = h(
    "figcaption",
    {},
    h("h2", {}, title),
    h("span", { class: "dim" }, `dark: ${legend[0]} · whole: ${legend[1]}`),
  );
  return h("figure", {}, caption, h("div", { class: "chart" }, lines.flat()));
}

/** @param {number | null} millis */
function brief(millis) {
  if (millis === null) return "no answer";
  return millis < 1000 ? `${Number(millis.toPrecision(2))} ms` : `${(millis / 1000).toFixed(1)} s`;
}

export const stats = () =>
  report(async (session) => {
    /** @type {any[]} */
    const tools = (await call("stats", { session: session.id, filter: place().filter ?? "" }))?.tools ?? [];
    const called = tools.filter((tool) => tool.calls > 0);
    if (called.length === 0) return [empty("No tool has been called", "Choose another session, or clear the filter.")];
    const latency = (/** @type {any} */ { tool, p50_ms, p95_ms }) => ({
      tool,
      part: p50_ms ?? 0,
      whole: p95_ms ?? 0,
      label: `${brief(p50_ms)} · ${brief(p95_ms)}`,
    });
    const failures = (/** @type {any} */ { tool, calls, errors }) => ({
      tool,
      part: errors,
      whole: calls,
      label: `${errors} of ${count(calls, "call")}`,
    });
    const cost = (/** @type {any} */ { tool, estimated_definition_tokens: part, estimated_result_tokens: results }) => {
      return { tool, part, whole: part + results, label: `${part.toLocaleString()} + ${results.toLocaleString()}` };
    };
    return [
      chart("Latency", ["p50", "p95"], called.map(latency)),
      chart("Errors", ["errors", "calls"], called.map(failures)),
      chart("Estimated tokens", ["the definition", "with all results"], tools.map(cost)),
    ];
  });

export const inventory = () =>
  report(async (session) => {
    const found = await call("inventory", { session: session.id }).catch(() => undefined);
    if (!found) return [empty("This session holds no whole list", "Its client asked for none. The workbench can.")];
    const entry = (/** @type {any} */ item, /** @type {string} */ key) => {
      const summary = h(
        "summary",
        {},
        h("b", {}, item[key]),
        " ",
        hint(item),
        h("span", { class: "dim" }, String(item.description ?? "")),
      );
      /** @type {HTMLElement} */
      const box = h(
        "details",
        { class: "entry", ontoggle: () => box.children.length === 1 && box.append(tree(item)) },
        summary,
      );
      return box;
    };
    const lists = LISTS.filter(([list]) => found.offer[list]?.length).map(([list, title, key]) =>
      h(
        "figure",
        {},
        h("h2", {}, `${title} (${found.offer[list].length})`),
        found.offer[list].map((/** @type {any} */ item) => entry(item, key)),
      ),
    );
    const title = found.since ? `Changes since session ${found.since}` : "Changes";
    const none = found.since ? "Nothing has changed." : "There is no earlier session of this server to compare with.";
    const changes = found.changes.length > 0 ? findings(found.changes) : h("p", { class: "dim" }, none);
    return [h("figure", {}, h("h2", {}, title), changes), ...lists];
  });
