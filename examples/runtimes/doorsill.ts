// What the examples share: their settings, and a call of the agent door.

export function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`set ${name}`);
  return value;
}

export const task = process.argv.slice(2).join(" ");
export const door = process.env.DOORSILL_SERVER ?? "http://127.0.0.1:7411";
export const authorization = { Authorization: `Bearer ${setting("DOORSILL_TOKEN")}` };

/** The answer to a model's reply. */
export interface Results<Message> {
  calls: unknown[];
  messages: Message[];
  failure?: { message: string; retry: "safe" | "after_change" | "never" };
}

/** Asks the agent door. A reply that yielded no calls is an error only if asking the model again cannot help. */
export async function doorsill<T>(path: string, body?: unknown): Promise<T> {
  const sending = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(door + path, { headers: authorization, ...sending });
  const text = await response.text();
  const answer = JSON.parse(text);
  if (!response.ok && (answer.failure?.retry ?? "never") === "never") throw new Error(`Doorsill answered ${response.status}: ${text}`);
  return answer;
}

/** Whether the model has had its last word. */
export const finished = (results: Results<unknown>): boolean => results.calls.length === 0 && !results.failure;
