// Building the page from text. No string is ever read as HTML.

export function make(tag, className = "", ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

export const badge = (tone, text) => make("span", `badge ${tone}`, text.replaceAll("_", " "));

// Backticks in the gateway's messages mark names.
export const prose = (text) => text.split("`").map((part, at) => (at % 2 ? make("code", "", part) : part));

export function onEnter(field, act) {
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    act();
  });
}
