// The Playground's two calls. Each throws an Error whose message is fit to show.

async function post(name, body, signal) {
  const headers = { "content-type": "application/json", "x-form-token": document.getElementById("playground").dataset.token };
  const response = await fetch(`/console/playground/${name}`, { method: "POST", headers, body, signal }).catch((error) => {
    throw signal?.aborted ? error : new Error("The gateway cannot be reached. Is it still running?");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error?.message ?? `The gateway answered ${response.status}.`), { usage: error?.metadata?.usage });
}

export const check = async (tools, models) => (await post("check", JSON.stringify({ tools, models }))).json();

// `tools` is JSON text, and is sent as it stands.
export async function* complete(request, tools, signal) {
  const body = JSON.stringify({ ...request, stream: true });
  const response = await post("completions", tools ? `${body.slice(0, -1)},"tools":${tools}}` : body, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", piece; !(piece = await reader.read()).done; ) {
    const events = (rest + piece.value).split("\n\n");
    rest = events.pop();
    for (const event of events) {
      if (event === "data: [DONE]") return;
      if (!event.startsWith("data: ")) continue;
      const chunk = JSON.parse(event.slice(6));
      if (chunk.error) throw Object.assign(new Error(chunk.error.message), { usage: chunk.usage });
      yield chunk;
    }
  }
  throw new Error("The reply broke off.");
}
