// Calling a server's tools, resources and prompts by hand.

import { send } from "./actions.js";
import { complaint, empty, fill, h, show } from "./dom.js";
import { form } from "./form.js";
import { LISTS, hint } from "./reports.js";
import { call, link, place } from "./server.js";

/**
 * The form of one item, and the request that it makes.
 * @param {string} list
 * @param {any} item
 * @returns {[ReturnType<typeof form>, string, (given: string) => string]}
 */
function plan(list, item) {
  const named = (/** @type {string} */ given) => `{"name": ${JSON.stringify(item.name)}, "arguments": ${given}}`;
  if (list === "tools") return [form(item.inputSchema), "tools/call", named];
  const uri = { name: "uri", required: true, default: item.uri ?? item.uriTemplate };
  /** @type {any[]} */
  const texts = list === "prompts" ? (item.arguments ?? []) : [uri];
  const properties = Object.fromEntries(texts.map((text) => [text.name, { ...text, type: "string" }]));
  const fields = form({ properties, required: texts.filter((text) => text.required).map((text) => text.name) });
  return list === "prompts" ? [fields, "prompts/get", named] : [fields, "resources/read", (given) => given];
}

/**
 * @param {number} server
 * @param {string} list
 * @param {any} item
 */
function bench(server, list, item) {
  const [fields, method, params] = plan(list, item);
  const outcome = h("div", { "aria-live": "polite" });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    fill(outcome, h("p", { class: "dim" }, "Waiting for the answer…"));
    show(outcome, async () => send({ server, method, params: params(fields.read()) }));
  };
  const submit = h("button", { class: "primary" }, { tools: "Call", prompts: "Get" }[list] ?? "Read");
  const description = h("p", { class: "prose" }, String(item.description ?? ""));
  return [
    h("h2", {}, item.name, " ", hint(item)),
    description,
    h("form", { onsubmit }, fields.elements, submit),
    outcome,
  ];
}

/**
 * The server that the place names. Opening a link never starts one, unless the command line has named it.
 * @param {import("./server.js").State} state
 */
export function chosenServer(state) {
  const index = Number(place().server ?? (state.hasTarget ? 0 : NaN));
  return index in state.servers ? index : undefined;
}

/** @returns {import("./server.js").View} */
export function workbench() {
  const element = h("div", { class: "split" });
  /** @type {Map<number, any>} */
  const offers = new Map();
  let drawn = "";

  /**
   * @param {import("./server.js").State} state
   * @param {number} server
   */
  async function connect(state, server) {
    fill(element, empty("Connecting…", state.servers[server].description));
    const trouble = await call("offer", { server }).then((offer) => void offers.set(server, offer), complaint);
    draw(state, trouble);
  }

  /**
   * @param {import("./server.js").State} state
   * @param {Node} [trouble]
   */
  function draw(state, trouble) {
    const server = chosenServer(state);
    if (server === undefined) {
      return fill(
        element,
        empty(
          "Choose a server",
          "These come from your hosts' configs and mcpreel.yaml. For another, run ",
          h("code", {}, "mcpreel ui -- COMMAND…"),
        ),
      );
    }
    const [{ name, description }, offer] = [state.servers[server], offers.get(server)];
    if (!offer) {
      const start = h("button", { class: "primary", onclick: () => connect(state, server) }, "Connect");
      return fill(
        element,
        h("div", { class: "empty" }, h("h2", {}, name), h("p", {}, h("code", {}, description)), trouble, start),
      );
    }
    const { list = "tools", item: key } = place();
    const menu = LISTS.filter(([member]) => offer[member].length > 0).flatMap(([member, title, named]) => [
      h("h3", {}, title),
      ...offer[member].map((/** @type {any} */ item) => {
        const current = member === list && item[named] === key;
        return h(
          "a",
          { href: link({ list: member, item: item[named] }), "aria-current": current },
          String(item.name ?? item[named]),
        );
      }),
    ]);
    const onclick = async () => (await call("disconnect", { server }), offers.delete(server), draw(state));
    const heading = h("div", {}, h("h2", {}, name), h("p", { class: "dim" }, offer.protocolVersion));
    const toolbar = h("div", { class: "toolbar" }, heading, h("button", { onclick }, "Disconnect"));
    const named = LISTS.find(([member]) => member === list)?.[2];
    const item = named && offer[list].find((/** @type {any} */ item) => item[named] === key);
    const work = item
      ? bench(server, list, item)
      : empty("Choose what to call", "Each call is recorded, and shows under Traffic.");
    const items = h("nav", { class: "scroller menu", "aria-label": "Tools, resources and prompts" }, menu);
    const scrolled = element.querySelector(".menu")?.scrollTop ?? 0;
    fill(
      element,
      h("section", { class: "items" }, toolbar, items),
      h("section", { class: "scroller padded work" }, work),
    );
    items.scrollTop = scrolled;
  }

  return {
    element,
    update(state) {
      const [isFirst, now] = [drawn === "", JSON.stringify([chosenServer(state), place().list, place().item])];
      if (drawn === now) return;
      drawn = now;
      if (isFirst && state.hasTarget && chosenServer(state) === 0) connect(state, 0);
      else draw(state);
    },
  };
}
