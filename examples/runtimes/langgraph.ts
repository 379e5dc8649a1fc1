// A LangGraph agent whose tool node sends the model's tool calls to Doorsill's provider door.
import type { BaseMessageLike } from "@langchain/core/messages";
import { Annotation, END, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ChatOpenAI } from "@langchain/openai";
import { doorsill, finished, type Results, setting, task } from "./doorsill.ts";

const run = setting("RUN");
// Doorsill needs the raw reply to see whether it was cut off. LangChain's parsed tool calls omit that.
const model = new ChatOpenAI({ model: setting("MODEL"), useResponsesApi: false, __includeRawResponse: true });
const State = Annotation.Root({ ...MessagesAnnotation.spec, reply: Annotation<unknown>, done: Annotation<boolean> });

const graph = new StateGraph(State)
  .addNode("model", async ({ messages }) => {
    const { tools } = await doorsill<{ tools: Record<string, unknown>[] }>(`/v0/runs/${run}/turns?format=openai-chat`, { model: model.model });
    const answer = await model.bindTools(tools).invoke(messages);
    return { reply: answer.additional_kwargs["__raw_response"] };
  })
  // Resuming here from a checkpoint is safe: sending the same reply again repeats no action.
  .addNode("tools", async ({ reply }) => {
    const results = await doorsill<Results<BaseMessageLike>>(`/v0/tool-calls?format=openai-chat&run=${run}`, reply);
    return { messages: results.messages, done: finished(results) };
  })
  .addEdge(START, "model")
  .addEdge("model", "tools")
  .addConditionalEdges("tools", ({ done }) => (done ? END : "model"))
  .compile();

const { messages } = await graph.invoke({ messages: [{ role: "user", content: task }] });
console.log(messages.at(-1)?.text);
// Print what happened according to Doorsill's record. The model's own account may be wrong.
console.log((await doorsill<{ text: string }>(`/v0/runs/${run}`)).text);
