import { badge, make, onEnter, prose } from "./elements.js";
import { check } from "./gateway.js";
import { Lane } from "./lane.js";

const byId = (id) => document.getElementById(id);
const [tools, findings, message, compare] = ["tools", "findings", "message", "compare"].map(byId);
const lanes = [...document.querySelectorAll(".lane")].map((element) => new Lane(element, settings, showState));
const shown = () => lanes.filter((lane) => !lane.element.hidden);
const busy = () => lanes.some((lane) => lane.running);

function showState() {
  byId("stop").hidden = !busy();
  byId("send").disabled = busy();
}

async function settings() {
  const sent = await review().catch((error) => {
    throw new Error(`The tools cannot be sent. ${error.message}`);
  });
  const choice = byId("tool-choice").value;
  return {
    instructions: byId("instructions").value.trim(),
    tools: sent,
    tool_choice: sent && choice !== "auto" ? choice : undefined,
    max_tokens: byId("max-tokens").valueAsNumber || undefined,
  };
}

// Shows the findings, and resolves to the tools as a request carries them.
let reviews = 0;
async function review() {
  const mine = ++reviews;
  const show = (...lines) => mine === reviews && findings.replaceChildren(...lines);
  if (/^\s*(\[\s*\])?\s*$/.test(tools.value)) return void show(make("p", "muted", "No tools will be sent."));
  try {
    const answer = await check(tools.value, shown().map((lane) => lane.model.value));
    show(...describe(answer.review));
    return answer.tools;
  } catch (error) {
    show(line("bad", "error", null, error.message));
    throw error;
  }
}

function line(tone, label, subject, text) {
  return make("p", "", badge(tone, label), " ", subject && make("strong", "", `${subject}: `), ...prose(text));
}

function describe({ tools: sound, findings: found, providers }) {
  const tokens = sound.reduce((sum, tool) => sum + tool.estimated_tokens, 0);
  const size = `${sound.length} tool${sound.length === 1 ? "" : "s"}, about ${tokens} tokens a request.`;
  const tones = { error: "bad", warning: "warn", note: "plain" };
  const lines = [
    ...providers.filter((fit) => fit.error).map((fit) => line("bad", "error", fit.model, fit.error)),
    ...found.map(({ level, tool, message, places }) =>
      line(tones[level], level, places.length ? `${tool} (${places.join(", ")})` : tool, message),
    ),
    ...providers.flatMap((fit) => fit.changes.map(({ where, detail }) => line("info", fit.provider, where, detail))),
  ];
  return [lines.length ? make("p", "muted", size) : line("good", "no findings", null, size), ...lines];
}

let timer;
function reviewSoon() {
  clearTimeout(timer);
  timer = setTimeout(() => review().catch(() => {}), 250); // A failure is shown among the findings.
}

function startOver() {
  lanes.forEach((lane) => lane.clear());
  showState();
}

// The set-up outlives a reload, for as long as the tab does. The conversation is kept nowhere.
for (const [at, field] of [tools, byId("instructions"), ...lanes.map((lane) => lane.model)].entries()) {
  const name = `guarita-playground-${at}`;
  const [kept, given] = [sessionStorage.getItem(name), field.value];
  if (kept !== null && !("asked" in field.dataset)) field.value = kept;
  if (field.selectedIndex === -1) field.value = given;
  field.addEventListener("input", () => {
    reviewSoon();
    sessionStorage.setItem(name, field.value);
  });
}

compare.onchange = () => {
  const [first, second] = lanes;
  second.element.hidden = !compare.checked;
  if (!compare.checked) second.clear();
  if (compare.checked && first.messages.length) {
    message.value ||= first.messages[0].content; // Costs compare only over the same conversation.
    startOver();
  }
  showState();
  reviewSoon();
};
byId("composer").onsubmit = (event) => {
  event.preventDefault();
  if (busy() || !message.value.trim()) return;
  shown().forEach((lane) => lane.say(message.value));
  message.value = "";
};
onEnter(message, () => byId("composer").requestSubmit());
byId("stop").onclick = () => lanes.forEach((lane) => lane.stop());
byId("clear").onclick = startOver;
compare.onchange();
