// An assistant that only reads: reader.yaml, a grant and this loop. It needs no package and no run.
import { doorsill, finished, type Results, setting, task } from "./doorsill.ts";

type Message = { role: string; content: string | null };

const { tools } = await doorsill<{ tools: unknown[] }>("/v0/actions?format=openai-chat");
const messages: Message[] = [{ role: "user", content: task }];

for (let turns = 0, done = false; !done; turns++) {
  if (turns === 10) throw new Error("the model has not finished in 10 turns");
  const reply = await fetch(`${setting("OPENAI_BASE_URL")}/chat/completions`, {
    method: "POST",
    headers: { Authorization: `Bearer ${setting("OPENAI_API_KEY")}`, "Content-Type": "application/json" },
    body: JSON.stringify({ model: setting("MODEL"), messages, tools }),
  });
  if (!reply.ok) throw new Error(`the model answered ${reply.status}: ${await reply.text()}`);
  const results = await doorsill<Results<Message>>("/v0/tool-calls?format=openai-chat", await reply.json());
  messages.push(...results.messages);
  done = finished(results);
}
console.log(messages.at(-1)?.content);
