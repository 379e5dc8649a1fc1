// The OpenAI Agents SDK runs its own tool loop, so it connects to Doorsill over MCP.
import { Agent, MCPServerStreamableHttp, Runner } from "@openai/agents";
import { authorization, door, doorsill, setting, task } from "./doorsill.ts";

const run = setting("RUN");
const tools = new MCPServerStreamableHttp({
  name: "doorsill",
  url: `${door}/mcp`,
  requestInit: { headers: authorization },
  toolMetaResolver: () => ({ "doorsill/run": run, "doorsill/model": setting("MODEL") }),
});
const agent = new Agent({ name: "payer", model: setting("MODEL"), mcpServers: [tools] });

await tools.connect();
try {
  // Tracing is off because traces would send each tool's arguments and results to OpenAI.
  console.log((await new Runner({ tracingDisabled: true }).run(agent, task)).finalOutput);
} finally {
  await tools.close();
}
// Print what happened according to Doorsill's record. The model's own account may be wrong.
console.log((await doorsill<{ text: string }>(`/v0/runs/${run}`)).text);
