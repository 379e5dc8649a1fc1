// A Doorsill worker for the external connector in doorsill.yaml. It pays at the
// practice bank, and reads payments back. docs/workers.md has the protocol.
import { createHash, createPublicKey, randomUUID, verify } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

/**
 * @typedef {"effect" | "read"} Kind
 * @typedef {{ lease: string, work_order_hash: string, signature: string, expires_in?: string }} Lease
 * @typedef {{ kind: Kind, audience: string, nonce: string, not_after: string, request: { reference: string } }} Order
 * @typedef {{ delivery: "not_sent" | "unanswered" | "answered", result?: { ok: boolean, body: unknown }, detail?: string }} Outcome
 */

/** @param {string} name */
function setting(name) {
  const value = process.env[name];
  if (!value) throw new Error(`set ${name}`);
  return value;
}

const door = setting("DOORSILL_SERVER");
const token = setting("DOORSILL_TOKEN");
const id = setting("DOORSILL_ID");
const keys = setting("DOORSILL_KEYS").split(/\s+/);
const bank = setting("BANK_URL");

/**
 * Verifies a lease and returns the order inside its signature. Never act on the lease's unsigned copy.
 * @param {Lease} lease
 * @param {Kind} kind
 * @param {string} nonce
 */
function verifiedOrder(lease, kind, nonce) {
  const [header = "", body = "", signature = ""] = lease.signature.split(".");
  /** @type {{ alg: string, typ: string, kid: string }} */
  const { alg, typ, kid } = JSON.parse(Buffer.from(header, "base64url").toString());
  if (alg !== "EdDSA" || typ !== "doorsill-work-order+jws" || !keys.includes(kid)) throw new Error("the order is not signed by a trusted key");
  const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x: kid } });
  if (!verify(null, Buffer.from(`${header}.${body}`), key, Buffer.from(signature, "base64url"))) throw new Error("the order has a bad signature");

  const payload = Buffer.from(body, "base64url");
  const hash = createHash("sha256").update("doorsill/v1/work-order\n").update(payload).digest("hex");
  if (lease.work_order_hash !== `sha256:${hash}`) throw new Error("the order does not match its hash");
  /** @type {Order} */
  const order = JSON.parse(payload.toString());
  if (order.audience !== id) throw new Error("the order is for another worker");
  if (order.kind !== kind || order.nonce !== nonce) throw new Error("the order answers another claim");
  return order;
}

/** @type {Record<string, number>} */
const units = { h: 3600e3, m: 60e3, s: 1e3, ms: 1 };

/** @param {string} duration such as 1m4.5s */
function milliseconds(duration) {
  return [...duration.matchAll(/([\d.]+)(ms|[hms])/g)].reduce((sum, [, count, unit = ""]) => sum + Number(count) * (units[unit] ?? 0), 0);
}

/**
 * Makes the call once. Only Doorsill may decide that a second one is safe.
 * fetch cannot reset its connection, so the contract's settles_within must cover 2m of retransmission.
 * @param {Order} order
 * @param {number} expires when the lease ends, by performance.now()
 * @returns {Promise<Outcome>}
 */
async function execute({ kind, request, not_after }, expires) {
  const left = Math.floor(Math.min(Date.parse(not_after) - Date.now(), expires - performance.now()));
  if (!(left > 0)) return { delivery: "not_sent", detail: "the order came after its deadline" };
  /** @type {RequestInit} */
  const once = { signal: AbortSignal.timeout(left), redirect: "manual" };
  try {
    const response = await (kind === "effect"
      ? fetch(`${bank}/payments`, { ...once, method: "POST", body: JSON.stringify(request) })
      : fetch(`${bank}/payments/${encodeURIComponent(request.reference)}`, once));
    return { delivery: "answered", result: { ok: response.ok, body: { status: response.status, payment: await response.json() } } };
  } catch {
    // fetch does not report whether any bytes were sent, so the request may have arrived.
    return { delivery: "unanswered", detail: "no answer came from the bank" };
  }
}

/**
 * Posts to the worker door, and retries for as long as it is unavailable.
 * @param {string} path
 * @param {object} [body]
 * @param {() => void} [onTry] is called before each try
 * @returns {Promise<unknown>} the reply, or null if there is none
 */
async function post(path, body, onTry) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  for (; ; await sleep(1000)) {
    onTry?.();
    const reply = await fetch(`${door}/v0/adapter/${path}`, { method: "POST", headers, body: JSON.stringify(body) })
      .then(async (response) => ({ status: response.status, text: await response.text() }))
      .catch(() => console.error("the worker door is unreachable; retrying"));
    if (!reply || reply.status >= 500 || reply.status === 429) continue;
    if (reply.status >= 300) throw new Error(`the worker door answered ${reply.status}: ${reply.text}`);
    return JSON.parse(reply.text || "null");
  }
}

/**
 * Claims and executes orders of one kind. An invalid order ends the process, because each further
 * claim would put another intent in doubt.
 * @param {Kind} kind
 */
async function work(kind) {
  for (;;) {
    const nonce = randomUUID();
    const claim = new URLSearchParams({ wait: "20s", kind, nonce, audience: id, keys: keys.join(",") });
    let claimed = 0;
    const lease = /** @type {Lease | null} */ (await post(`work-orders/claims?${claim}`, undefined, () => (claimed = performance.now())));
    if (!lease) continue;
    const expires = lease.expires_in ? claimed + milliseconds(lease.expires_in) : Infinity;
    const outcome = await execute(verifiedOrder(lease, kind, nonce), expires);
    await post("outcomes", { lease: lease.lease, work_order_hash: lease.work_order_hash, ...outcome });
  }
}

// Reads need their own loop, because claiming an effect can block until a read has been served.
await Promise.all([work("effect"), work("read")]);
