// One model's conversation: the four-step loop, with the operator as the tools.

import { make, onEnter, prose } from "./elements.js";
import { complete } from "./gateway.js";
import { dollars, Reply } from "./reply.js";

export class Lane {
  // `settings()` resolves to what is sent beside the messages, and `changed()` hears of each start and end.
  constructor(element, settings, changed) {
    Object.assign(this, { element, settings, changed });
    this.model = element.querySelector("select");
    this.turns = element.querySelector(".turns");
    this.total = element.querySelector("output");
    this.clear();
  }

  clear() {
    this.stop();
    Object.assign(this, { messages: [], cost: 0, running: null, owed: null, retry: null });
    this.turns.replaceChildren();
    this.total.value = "";
  }

  stop() {
    this.running?.abort();
  }

  say(text) {
    this.#answerCalls(); // A history is valid only if every call has a result.
    this.messages.push({ role: "user", content: text });
    this.turns.append(make("p", "said", text));
    return this.#ask();
  }

  async #ask() {
    const reply = new Reply();
    const running = (this.running = new AbortController());
    this.retry?.remove();
    this.turns.append(reply.element);
    this.turns.scrollTop = this.turns.scrollHeight;
    this.changed();
    try {
      const { instructions, tools, tool_choice, max_tokens } = await this.settings();
      const messages = [...(instructions ? [{ role: "system", content: instructions }] : []), ...this.messages];
      const request = { model: this.model.value, messages, tool_choice, max_tokens };
      for await (const chunk of complete(request, tools, running.signal)) this.#follow(() => reply.add(chunk));
      if (this.running === running) this.#follow(() => this.#keep(reply));
    } catch (error) {
      if (this.running === running) this.#follow(() => this.#fail(reply, error, running.signal.aborted));
    }
    if (this.running === running) this.running = null;
    this.changed();
  }

  #keep(reply) {
    const message = reply.end();
    this.#charge(reply.last.usage);
    if (message.content || message.tool_calls) this.messages.push(message);
    if (!reply.calls.length) return;
    const next = make("button", "primary", reply.calls.length > 1 ? "Send results" : "Send result");
    next.onclick = () => {
      this.#answerCalls();
      document.getElementById("message").focus({ preventScroll: true });
      this.#ask();
    };
    const fields = reply.calls.map((call, at) => {
      const field = Object.assign(make("textarea", "mono"), { rows: 2, placeholder: "What the tool would return" });
      onEnter(field, () => (fields[at + 1] ? fields[at + 1].focus() : next.click()));
      call.element.append(make("label", "", "Result", field));
      return field;
    });
    reply.element.lastChild.before(next);
    this.owed = { calls: reply.calls, fields, next };
    const typing = document.activeElement.matches("textarea") && document.activeElement.value;
    if (!typing && !document.activeElement.closest(".tool-call")) fields[0].focus({ preventScroll: true });
  }

  #answerCalls() {
    if (!this.owed) return;
    const { calls, fields, next } = this.owed;
    fields.forEach((field, at) => {
      field.value ||= "No result was given.";
      field.readOnly = true;
      this.messages.push({ role: "tool", tool_call_id: calls[at].id, content: field.value });
    });
    next.remove();
    this.owed = null;
  }

  #fail(reply, error, stopped) {
    if (error.usage) this.#charge(error.usage);
    const why = stopped ? "Stopped. Activity has what it cost, which the total here leaves out." : error.message;
    this.retry = make("button", "small", "Try again");
    this.retry.onclick = () => this.#ask();
    reply.element.ariaBusy = "false";
    reply.element.append(make("p", stopped ? "notice" : "notice bad", ...prose(why)), this.retry);
  }

  #charge({ cost }) {
    this.cost = this.cost === null || cost === null ? null : this.cost + cost;
    this.total.value = dollars(this.cost);
  }

  // Keeps the newest text in view, unless the reader has scrolled up.
  #follow(change) {
    const { scrollHeight, scrollTop, clientHeight } = this.turns;
    change();
    if (scrollHeight - scrollTop - clientHeight < 40) this.turns.scrollTop = this.turns.scrollHeight;
  }
}
