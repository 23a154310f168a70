// One reply, drawn as its chunks arrive.

import { badge, make, prose } from "./elements.js";

export const dollars = (cost) =>
  cost === null ? "cost unknown" : `$${cost.toLocaleString("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 9 })}`;

export class Reply {
  answer = make("p", "answer");
  thoughts = make("p");
  reasoning = make("details", "reasoning", make("summary", "", "Reasoning"), this.thoughts);
  element = make("div", "reply", this.reasoning, this.answer);
  calls = [];
  details = [];
  began = performance.now();

  constructor() {
    this.reasoning.hidden = true;
    this.element.ariaBusy = "true";
  }

  add(chunk) {
    const { delta = {}, finish_reason: finish } = chunk.choices[0] ?? {};
    this.element.ariaBusy = "false";
    this.last = chunk;
    this.finish ??= finish;
    if (delta.content ?? delta.refusal) this.answer.append(delta.content ?? delta.refusal);
    if (delta.reasoning) {
      this.reasoning.hidden = false;
      this.thoughts.append(delta.reasoning);
    }
    this.details.push(...(delta.reasoning_details ?? []));
    for (const { index, id, function: part } of delta.tool_calls ?? []) {
      (this.calls[index] ??= this.#begin(id, part.name)).arguments.append(part.arguments ?? "");
    }
  }

  #begin(id, name) {
    const call = { id, name, heading: make("h3", "", make("code", "", name), " "), arguments: make("pre") };
    call.element = make("div", "tool-call", call.heading, call.arguments);
    this.element.append(call.element);
    return call;
  }

  // Shows the verdicts and the receipt, and returns the assistant's message.
  end() {
    const { id, usage, guarita } = this.last;
    for (const call of this.calls) {
      const { verdict = "valid", problem } = guarita.calls.find((check) => check.id === call.id) ?? {};
      call.heading.append(badge({ valid: "good", repaired: "warn" }[verdict] ?? "bad", verdict));
      if (problem) call.element.append(make("p", "muted", ...prose(problem)));
    }
    const cut = { length: "The output limit cut this reply.", content_filter: "The provider's filter ended this reply." };
    if (cut[this.finish]) this.element.append(make("p", "notice warn", cut[this.finish]));
    const link = make("a", "", guarita.changes.length ? `details (${guarita.changes.length} changed)` : "details");
    Object.assign(link, { href: `/console/activity/${encodeURIComponent(id)}`, target: "_blank" });
    const seconds = ((performance.now() - this.began) / 1000).toFixed(2);
    const tokens = `${usage.prompt_tokens} in, ${usage.completion_tokens} out`;
    this.element.append(make("p", "receipt", `${dollars(usage.cost)} · ${tokens} · ${seconds} s · `, link));

    const message = { role: "assistant", content: this.answer.textContent || null };
    if (this.details.length) message.reasoning_details = this.details;
    if (this.thoughts.textContent) message.reasoning = this.thoughts.textContent;
    if (this.calls.length) {
      message.tool_calls = this.calls.map(({ id, name, arguments: written }) => (
        { id, type: "function", function: { name, arguments: written.textContent } }
      ));
    }
    return message;
  }
}
