// Usage: a2a.js URL TOKEN PROPOSAL
// The official A2A client streams one proposal, and prints each state that its task reaches and what was said of it.
import { SendMessageRequest, TaskState } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";

const [url, token, proposal] = process.argv.slice(2);
const options = { serviceParameters: { Authorization: `Bearer ${token}` } };
const client = await new ClientFactory().createFromUrl(url);
const request = SendMessageRequest.fromJSON({
  message: { messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ data: JSON.parse(proposal) }] },
});

let id;
for await (const { payload } of client.sendMessageStream(request, options)) {
  id ??= payload.value.id;
  if (payload.value.status?.state === TaskState.TASK_STATE_AUTH_REQUIRED) {
    console.log("AUTH_REQUIRED");
  }
}
const { status, artifacts } = await client.getTask({ id }, options);
console.log(TaskState[status.state], JSON.stringify([status.message.parts[0].content.value, artifacts[0]?.parts[0].content.value]));
