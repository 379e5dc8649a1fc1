// Adds local times, live updates, one-time sign-in links and passkeys. Everything else works without JavaScript.

const main = /** @type {HTMLElement} */ (document.querySelector("main"));

/** @param {string} text */
function showStatus(text) {
  /** @type {HTMLElement} */ (document.getElementById("status")).textContent = text;
}

const relative = new Intl.RelativeTimeFormat("en", { numeric: "always" });
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const units = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];

/** @param {Date} at */
function relativeTime(at) {
  const seconds = (at.getTime() - Date.now()) / 1000;
  const [unit, size] = units.find(([, least]) => Math.abs(seconds) >= 1.5 * least) ?? ["second", 1];
  return seconds < 0 && seconds > -5 ? "just now" : relative.format(Math.round(seconds / size), unit);
}

function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    time.title = at.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
    const text = time.matches(".ago") ? relativeTime(at)
      : at.toLocaleString(undefined, time.matches(".short") ? { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" } : { dateStyle: "medium", timeStyle: "medium" });
    if (time.textContent !== text) time.textContent = text;
  }
}

let shown = main.innerHTML;
let submitting = false;
let changeNotice = "";

/** @param {ParentNode} page */
const revisionOf = (page) => page.querySelector("[name=revision]")?.getAttribute("value");

// The revision at which this page first asked whether the effect happened. The page keeps refreshing while the person
// checks the target, but their answer is for that revision. It is refused if, for example, a second attempt was made.
let askedAt = main.querySelector("#applied") && revisionOf(main);

function pinRevision() {
  const field = main.querySelector("#applied") && main.querySelector("[name=revision]");
  if (!field) return;
  askedAt ??= revisionOf(main);
  if (askedAt === revisionOf(main)) return;
  field.setAttribute("value", askedAt ?? "");
  changeNotice = "This has changed since you opened it. Reload the page, and look in the target again, before you answer.";
}

/** @param {ParentNode} page */
const fingerprintOf = (page) => `${revisionOf(page)} ${page.querySelector(".headline")?.className} ${page.querySelector("#moved")?.textContent}`;

/** @param {Element} details */
const keyOf = (details) => `${details.closest("[id]")?.id} ${details.closest("li")?.querySelector("time")?.dateTime} ${details.querySelector("summary")?.textContent}`;

/** Replaces the page's content, keeping the focus and the expanded sections. It only shows a notice if the person has
 * started to fill in a form, or if the Approve button would then apply to another revision.
 * @param {HTMLElement} fresh */
function replaceContent(fresh) {
  if (fresh.innerHTML === shown) return showStatus(changeNotice);
  const editing = [...main.querySelectorAll("textarea, input")].some((field) => field === document.activeElement || field.matches(":checked") ||
    field.matches(":not([type=hidden], [type=checkbox])") && /** @type {HTMLInputElement} */ (field).value !== "");
  if (editing || main.querySelector("#approve") && fresh.querySelector("#approve") && revisionOf(fresh) !== revisionOf(main)) {
    return showStatus(fingerprintOf(fresh) === fingerprintOf(main) ? "" : "This has changed since you opened it. Reload the page to see how.");
  }
  shown = fresh.innerHTML;
  const open = new Set([...main.querySelectorAll("details[open]")].map(keyOf));
  const focusable = () => [...main.querySelectorAll("a, button, summary")];
  const focused = focusable().findIndex((element) => element === document.activeElement);
  const { id, tagName } = focusable()[focused] ?? {};
  main.dataset.live = fresh.dataset.live;
  main.replaceChildren(...fresh.childNodes);
  changeNotice = "";
  pinRevision();
  showStatus(changeNotice);
  for (const details of main.querySelectorAll("details")) details.open ||= open.has(keyOf(details));
  const next = id ? document.getElementById(id) : tagName !== "BUTTON" && focusable()[focused];
  if (next instanceof HTMLElement && next.tagName === tagName) next.focus({ preventScroll: true });
  showTimes();
}

async function refresh() {
  if (document.hidden || submitting || !Number(main.dataset.live)) return;
  try {
    const reply = await fetch(location.href);
    if (reply.redirected) return showStatus("You have been signed out, so this page no longer refreshes.");
    if (!reply.ok) throw new Error(reply.statusText);
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (submitting) return;
    document.title = page.title;
    replaceContent(/** @type {HTMLElement} */ (page.querySelector("main")));
  } catch {
    showStatus("The server cannot be reached, so this page may be out of date.");
  }
}

function scheduleRefresh() {
  if (Number(main.dataset.live)) setTimeout(() => refresh().then(scheduleRefresh), 1000 * Number(main.dataset.live));
}

/** @param {string} text */
const decode = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));

/** @param {ArrayBuffer} bytes */
const encode = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

/** @param {string} challengeJSON the server's challenge @returns {Promise<Record<string, string>>} */
async function signWithPasskey(challengeJSON) {
  /** @type {{challenge: string, relying_parties: Record<string, string[]>}} */
  const { challenge, relying_parties: parties } = JSON.parse(challengeJSON);
  const rpId = location.hostname;
  if (!parties[rpId]) throw new Error(`your passkeys are for ${Object.keys(parties).join(" and ")}, so open the console under that name`);
  const allowCredentials = parties[rpId].map((id) => /** @type {const} */ ({ type: "public-key", id: decode(id) }));
  const credential = /** @type {PublicKeyCredential} */ (await navigator.credentials.get({
    publicKey: { challenge: decode(challenge), rpId, allowCredentials, userVerification: "required" },
  }));
  const { authenticatorData, clientDataJSON, signature } = /** @type {AuthenticatorAssertionResponse} */ (credential.response);
  return { passkey: JSON.stringify({ credential: credential.id, authenticator_data: encode(authenticatorData), client_data: encode(clientDataJSON), signature: encode(signature) }) };
}

const random = () => crypto.getRandomValues(new Uint8Array(32));

/** @param {string} person @returns {Promise<Record<string, string>>} */
async function createPasskey(person) {
  const credential = /** @type {PublicKeyCredential} */ (await navigator.credentials.create({
    publicKey: {
      challenge: random(), rp: { name: "Doorsill" }, user: { id: random(), name: person, displayName: person },
      pubKeyCredParams: [-7, -8, -257].map((alg) => ({ type: "public-key", alg })), authenticatorSelection: { userVerification: "required" },
    },
  }));
  const key = /** @type {AuthenticatorAttestationResponse} */ (credential.response).getPublicKey();
  return { party: location.hostname, credential: credential.id, key: key ? encode(key) : "" };
}

let signed = false;

document.addEventListener("submit", async (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const { sign: challengeJSON, make: person } = event.submitter?.dataset ?? {};
  submitting = true;
  if (signed || !challengeJSON && !person) return;
  event.preventDefault();
  try {
    for (const [name, value] of Object.entries(challengeJSON ? await signWithPasskey(challengeJSON) : await createPasskey(person ?? ""))) {
      /** @type {HTMLInputElement} */ (form.elements.namedItem(name)).value = value;
    }
    signed = true;
    form.requestSubmit(event.submitter);
  } catch (error) {
    submitting = false;
    showStatus(`The passkey was not used: ${/** @type {Error} */ (error).message}. Passkeys need https or localhost.`);
    scrollTo(0, 0);
  }
});

// A one-time link has its code in the URL fragment, so it is not logged, and a link scanner does not use it up.
function redeem() {
  const form = document.getElementById("redeem");
  if (form instanceof HTMLFormElement && location.hash.startsWith("#code=")) {
    /** @type {HTMLInputElement} */ (form.elements.namedItem("code")).value = location.hash;
    history.replaceState(null, "", location.pathname + location.search);
    form.submit();
  }
}

addEventListener("hashchange", redeem);
addEventListener("pageshow", () => { submitting = signed = false; });
document.addEventListener("visibilitychange", refresh);
setInterval(showTimes, 5000);
redeem();
showTimes();
scheduleRefresh();
