// Usage: client.js old|new COMMAND...
// An official TypeScript client of COMMAND. Each line of stdin is [method, params],
// and gets a line of stdout with {result} or {error}.
import { createInterface } from "node:readline";

const [age, command, ...args] = process.argv.slice(2);
const [main, stdio] = age === "old" ? ["sdk/client/index.js", "sdk/client/stdio.js"] : ["client", "client/stdio"];
const { Client } = await import(`@modelcontextprotocol/${main}`);
const { StdioClientTransport } = await import(`@modelcontextprotocol/${stdio}`);

const client = new Client({ name: "e2e", version: "1" }, age === "old" ? {} : { versionNegotiation: { mode: "auto" } });
const transport = new StdioClientTransport({ command, args, env: process.env });
// The old client tells only its transport what was negotiated.
if (age === "old") {
  transport.setProtocolVersion = (revision) => (client.getNegotiatedProtocolVersion = () => revision);
}
await client.connect(transport);

for await (const line of createInterface({ input: process.stdin })) {
  const [method, params] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ result: await client[method](params ?? undefined) }));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}
await client.close();
