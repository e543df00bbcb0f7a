// The token lasts as long as the tab, and is sent only as a header.

const TOKEN = "ebbtide-token";

export class Problem extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const session = {
  token: () => sessionStorage.getItem(TOKEN),
  signIn: (/** @type {string} */ token) => sessionStorage.setItem(TOKEN, token.trim()),
  signOut: () => sessionStorage.removeItem(TOKEN),
};

/**
 * @template T
 * @param {string} path
 * @param {{ query?: Record<string, string | number>, body?: unknown, key?: string }} [options]
 * @returns {Promise<T>}
 */
export async function call(path, { query = {}, body, key } = {}) {
  const search = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
  const reply = await fetch(`v1/${path}?${search}`, {
    method: body === undefined ? "GET" : "POST",
    headers: { Authorization: `Bearer ${session.token()}`, ...(key && { "Idempotency-Key": key }) },
    body: body === undefined ? undefined : JSON.stringify(body),
    credentials: "omit",
    signal: AbortSignal.timeout(body === undefined ? 10_000 : 120_000),
  });
  if (reply.ok) return reply.json();
  const problem = await reply.json().catch(() => ({}));
  throw new Problem(reply.status, problem.detail ?? `The server answered ${reply.status}.`);
}

/** @returns {Promise<{ components: { schemas: Record<string, Schema> } }>} */
export async function apiDocument() {
  const reply = await fetch("openapi.json", { credentials: "omit", signal: AbortSignal.timeout(10_000) });
  if (reply.ok) return reply.json();
  throw new Problem(reply.status, `The server answered ${reply.status}.`);
}

/** Every page of a list. @template T @param {string} path @returns {Promise<T[]>} */
export async function all(path) {
  /** @type {T[]} */
  const items = [];
  for (let after = /** @type {string | null} */ (""); after !== null;) {
    /** @type {Page<T>} */
    const page = await call(path, { query: { after, limit: 1000 } });
    items.push(...page.items);
    after = page.next;
  }
  return items;
}
