// Calls to mcpreel, and the place in the page, which lives in the URL so that it can be bookmarked.

/**
 * @typedef {object} Session
 * @property {number} id
 * @property {string} name
 * @property {string | null} client
 * @property {string | null} protocol
 * @property {string} command
 * @property {string} started_at
 * @property {string} state
 * @property {string} status
 * @property {number} calls
 * @property {number} errors
 * @property {number} version
 * @property {number | null} configured The index of its server.
 *
 * @typedef {object} State
 * @property {number} version
 * @property {Session[]} sessions
 * @property {{name: string, origin: string, description: string}[]} servers
 * @property {boolean} hasTarget
 * @property {{server: number, body: string}[]} questions
 *
 * @typedef {{rule: string, level: string, message: string, fix: string, name: string, witness?: unknown}} Finding
 * @typedef {{element: HTMLElement, update: (state: State, session: Session | undefined) => void}} View
 */

const given = new URLSearchParams(location.search).get("token");
if (given) {
  localStorage.setItem("token", given);
  history.replaceState(null, "", `/${location.hash}`);
}

/**
 * @param {string} name
 * @param {object} details
 * @returns {Promise<any>}
 */
export async function call(name, details) {
  const headers = { authorization: `Bearer ${localStorage.getItem("token")}` };
  const response = await fetch("/api", { method: "POST", headers, body: JSON.stringify({ call: name, ...details }) });
  const answer = await response.json();
  if (response.ok) return answer;
  throw new Error([answer.message, answer.help].filter(Boolean).join(". "), { cause: response.status });
}

/** @returns {Record<string, string | undefined>} */
export function place() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/**
 * A link to this place with some changes. An empty value removes its key.
 * @param {Record<string, string | number | undefined>} changes
 */
export function link(changes) {
  const pairs = Object.entries({ ...place(), ...changes }).filter(([, value]) => value !== "" && value !== undefined);
  return `#${new URLSearchParams(pairs.map(([key, value]) => [key, String(value)]))}`;
}

/** @param {Record<string, string | number | undefined>} changes */
export function go(changes) {
  location.hash = link(changes);
}
