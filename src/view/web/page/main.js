// The frame of the page: the views, the list at the side, and the loop that keeps them live.

import { answer } from "./actions.js";
import { byId, clock, count, empty, fill, h, reconcile } from "./dom.js";
import { inventory, stats } from "./reports.js";
import { call, link, place } from "./server.js";
import { timeline } from "./timeline.js";
import { chosenServer, workbench } from "./workbench.js";

/** @type {Record<string, [string, import("./server.js").View]>} */
const VIEWS = {
  "": ["Traffic", timeline()],
  stats: ["Stats", stats()],
  inventory: ["Inventory", inventory()],
  workbench: ["Workbench", workbench()],
};
const NOTHING = empty(
  "Nothing is recorded yet",
  "Quit Claude or Cursor, run ",
  h("code", {}, "mcpreel wrap"),
  " and start it again. Its traffic will show here as it happens. Or call a server yourself, in the Workbench.",
);

/** @type {import("./server.js").State} */
let state = { version: 0, sessions: [], servers: [], hasTarget: false, questions: [] };
/**
 * One that is too old for the list.
 * @type {import("./server.js").Session | undefined}
 */
let bookmarked;

/** @param {{href: string, current: boolean, title: string, lines: string[], errors?: number, live?: boolean}} entry */
function sideEntry({ href, current, title, lines, errors, live }) {
  const marks = [
    live && h("span", { class: "badge open" }, "live"),
    errors ? h("span", { class: "badge bad" }, `${errors} failed`) : null,
  ];
  return h(
    "a",
    { href, "aria-current": current },
    h("div", {}, h("b", {}, title), marks),
    lines.map((line) => h("small", { class: "dim" }, line)),
  );
}

async function draw() {
  const { view: named = "", session: id } = place();
  const name = Object.hasOwn(VIEWS, named) ? named : "";
  const [, view] = VIEWS[name];
  let session = id ? [...state.sessions, bookmarked].find((session) => String(session?.id) === id) : state.sessions[0];
  if (id && !session) {
    const page = await call("timeline", { session: Number(id), filter: "", before: 1 }).catch(() => undefined);
    session = bookmarked = page?.session;
  }
  const views = Object.entries(VIEWS).map(([key, [title]]) => ({
    title,
    href: link({ view: key }),
    current: key === name,
  }));
  reconcile(byId("views"), views, ({ title, href, current }) => h("a", { href, "aria-current": current }, title));

  const servers = state.servers.map(({ name: title, origin }, server) => {
    return {
      title,
      lines: [origin],
      href: link({ server, list: "", item: "" }),
      current: server === chosenServer(state),
    };
  });
  const sessions = state.sessions.map((other) => ({
    title: other.name,
    lines: [
      [clock(Date.parse(other.started_at)), count(other.calls, "call"), other.client].filter(Boolean).join(" · "),
    ],
    href: link({ session: other.id, seq: "", before: "" }),
    current: other.id === session?.id,
    errors: other.errors,
    live: other.state === "running",
  }));
  byId("side").ariaLabel = name === "workbench" ? "Servers" : "Sessions";
  reconcile(byId("side"), name === "workbench" ? servers : sessions, sideEntry);

  const gone = id ? empty("That session is no longer in the store", "Choose another.") : NOTHING;
  const shown = session || name === "workbench" ? view.element : gone;
  if (!shown.isConnected) fill(byId("main"), shown);
  await view.update(state, session);
}

async function follow() {
  for (let after = 0; ;) {
    try {
      const isFirst = state.version === 0;
      state = await call("state", { after });
      after = state.version;
      if (isFirst && state.hasTarget && !location.hash) history.replaceState(null, "", link({ view: "workbench" }));
      fill(byId("connection"));
      state.questions.forEach((question) => answer(state.servers[question.server].name, question));
      await draw();
    } catch (error) {
      const reason =
        error instanceof Error && error.cause ? error.message : "mcpreel does not answer. Run `mcpreel ui` again.";
      fill(byId("connection"), reason);
      if (state.version === 0) fill(byId("main"), empty("Not connected", reason));
      after = 0;
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}

const { style } = document.documentElement;
style.colorScheme = localStorage.getItem("theme") ?? "";
byId("theme").onclick = () => {
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (style.colorScheme = isDark ? "light" : "dark"));
};
addEventListener("hashchange", draw);
follow();
