// Runs the four-step loop on each model, plain and streamed, and prints what came of it as JSON.
import OpenAI from "openai";

const { baseURL, apiKey, models, tools, question } = JSON.parse(process.argv[2]);
const client = new OpenAI({ baseURL, apiKey, maxRetries: 0 });

async function loop(model, stream) {
  const messages = [question];
  const calls = [];
  for (let step = 0; step < 10; step++) {
    const request = { model, messages, tools, reasoning_effort: "high" };
    const reply = await (stream
      ? client.chat.completions.stream(request).finalChatCompletion()
      : client.chat.completions.create(request));
    const { message, finish_reason } = reply.choices[0];
    if (finish_reason !== "tool_calls") return { calls, answer: message.content, priced: reply.usage.cost > 0 };
    messages.push(message);
    for (const call of message.tool_calls) {
      calls.push([call.function.name, JSON.parse(call.function.arguments)]);
      messages.push({ role: "tool", tool_call_id: call.id, content: "ok" });
    }
  }
  throw new Error("The loop does not end.");
}

const outcomes = {};
for (const model of models) {
  for (const stream of [false, true]) {
    outcomes[`${model} ${stream ? "streamed" : "plain"}`] = await loop(model, stream).catch(String);
  }
}
console.log(JSON.stringify(outcomes));
