// Calls to the gateway, and the sign-in that they carry.

const PROOF = `drover-proof ${location.pathname}`;

let clockLead = 0;

/** The time by the cluster's clock. */
export function now() {
  return Date.now() + clockLead;
}

export class Refusal extends Error {
  /** @param {number} status 0 if the gateway did not answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} method
 * @param {string} path
 * @param {Record<string, string>} headers
 * @returns {Promise<any>} It is rejected with a Refusal.
 */
export async function call(
  method,
  path,
  headers = { "X-Drover-Proof": localStorage.getItem(PROOF) || "" },
) {
  let response, body;
  try {
    response = await fetch(`ui/v1/${path}`, { method, headers });
    body = await response.json();
  } catch (error) {
    throw new Refusal(0, "The gateway does not answer.");
  }
  const lead = Number(response.headers.get("X-Drover-Time") || now()) - Date.now();
  // Small differences are the network's, and would make clocks on the page stutter.
  if (Math.abs(lead - clockLead) > 1000) clockLead = lead;
  if (response.ok) return body;
  throw new Refusal(
    response.status,
    body.problem || `The gateway refused with status ${response.status}.`,
  );
}

/** @param {string} token */
export async function signIn(token) {
  if (!/^[\w.-]+$/.test(token)) throw new Refusal(401, "");
  const { proof } = await call("POST", "sign-in", { Authorization: `Bearer ${token}` });
  localStorage.setItem(PROOF, proof);
}

export async function signOut() {
  try {
    await call("DELETE", "sign-in");
  } finally {
    localStorage.removeItem(PROOF);
  }
}

/**
 * @param {string} path
 * @param {Record<string, string | number>} parameters Empty ones are left out.
 */
export function withQuery(path, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value !== "");
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return query ? `${path}?${query.replace(/\+/g, "%20")}` : path;
}
