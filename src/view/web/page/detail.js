// All that is known of one exchange.

import { sendAgain } from "./actions.js";
import { clock, h, tabs } from "./dom.js";
import { findings } from "./reports.js";
import { call, link } from "./server.js";
import { content, long, parse, tree } from "./tree.js";
import { badge } from "./timeline.js";

/** The tab stays the same from one exchange to the next. */
let chosenTab = "";

/**
 * @param {import("./server.js").State} state
 * @param {import("./server.js").Session} session
 * @param {number} seq
 */
export async function detail(state, session, seq) {
  const found = await call("detail", { session: session.id, seq });
  /** @type {{kind: string, http: string | null, body: string}[]} */
  const messages = found.messages;
  const parsed = messages.map((message) => parse(message.body));
  const each = (/** @type {(index: number) => Node} */ draw) => () =>
    messages.flatMap((message, index) => [h("h3", {}, message.kind), draw(index)]);
  const rendered = content(parsed.at(-1));
  const asked = () => [h("h3", {}, "Asked"), tree(parsed[0]?.params?.arguments ?? parsed[0]?.params ?? {})];
  const panels = {
    ...(rendered && { Content: () => [...asked(), h("h3", {}, "Answered"), rendered] }),
    JSON: each((index) => (parsed[index] === undefined ? long(messages[index].body) : tree(parsed[index]))),
    Raw: each((index) => long(messages[index].body)),
    ...(messages.some((message) => message.http) && { HTTP: each((index) => long(messages[index].http ?? "")) }),
  };
  const { row } = found;
  const onclick = () => sendAgain(state, session, seq, found.method, found.params);
  const again = found.params && row.sender === "client" && h("button", { onclick }, "Edit and send again");
  const close = h("a", { class: "button quiet", href: link({ seq: "" }), "aria-label": "Close" }, "✕");
  const facts = h(
    "p",
    { class: "dim" },
    badge(row),
    [row.took, row.name && row.title, clock(row.at)].filter(Boolean).join(" · "),
  );
  const stderr = found.stderr.map(
    (/** @type {{at: number, text: string}} */ line) => `${clock(line.at)}  ${line.text}`,
  );
  return [
    h("div", { class: "toolbar" }, h("div", {}, h("h2", {}, row.name ?? row.title), facts), again, close),
    h(
      "div",
      { class: "scroller padded" },
      findings(found.findings),
      tabs(panels, chosenTab, (name) => (chosenTab = name)),
      stderr.length > 0 && [h("h3", {}, "stderr nearby"), long(stderr.join("\n"))],
    ),
  ];
}
