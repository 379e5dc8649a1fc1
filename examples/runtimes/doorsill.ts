// Shared by the examples: their settings, and a function that calls the agent door.

export function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`set ${name}`);
  return value;
}

export const task = process.argv.slice(2).join(" ");
export const door = process.env.DOORSILL_SERVER ?? "http://127.0.0.1:7411";
export const authorization = { Authorization: `Bearer ${setting("DOORSILL_TOKEN")}` };

/** Doorsill's response to the tool calls in a model's reply. */
export interface Results<Message> {
  calls: unknown[];
  messages: Message[];
  failure?: { message: string; retry: "safe" | "after_change" | "never" };
}

/** Calls the agent door. Throws on an error response, unless asking the model again could fix it. */
export async function doorsill<T>(path: string, body?: unknown): Promise<T> {
  const sending = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(door + path, { headers: authorization, ...sending });
  const text = await response.text();
  const answer = JSON.parse(text);
  if (!response.ok && (answer.failure?.retry ?? "never") === "never") throw new Error(`Doorsill answered ${response.status}: ${text}`);
  return answer;
}

/** Whether the model is done: its reply was valid and made no tool calls. */
export const finished = (results: Results<unknown>): boolean => results.calls.length === 0 && !results.failure;
