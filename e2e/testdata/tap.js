// Usage: tap.js LEDGER COMMAND...
// A proxy between wrap and an MCP server. It appends the content of each write_file to LEDGER.
// When the content is "lost", it lets the server write, drops the reply and exits.
import { spawn } from "node:child_process";
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";

const [ledger, command, ...args] = process.argv.slice(2);
const server = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
server.on("exit", () => process.exit());
let lost;

createInterface({ input: process.stdin })
  .on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    if (method === "tools/call" && params.name === "write_file") {
      appendFileSync(ledger, `${params.arguments.content}\n`);
      if (params.arguments.content === "lost") lost = id;
    }
    server.stdin.write(`${line}\n`);
  })
  .on("close", () => server.stdin.end());

createInterface({ input: server.stdout }).on("line", (line) => {
  if (lost !== undefined && JSON.parse(line).id === lost) server.kill();
  else console.log(line);
});
