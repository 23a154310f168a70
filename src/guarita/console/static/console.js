// Small comforts. Every page but the Playground works without them.

document.addEventListener("click", async ({ target }) => {
  if (!target.dataset?.copy) return;
  const source = document.getElementById(target.dataset.copy);
  try {
    await navigator.clipboard.writeText(source.textContent);
    target.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(source); // Plain HTTP has no clipboard, except on loopback.
    target.textContent = "Selected";
  }
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

// Filters apply as they change, and the keyboard's focus stays where it is.
let timer, loading;
document.addEventListener("input", ({ target }) => {
  if (!target.form?.matches("[data-live]")) return;
  clearTimeout(timer);
  timer = setTimeout(filter, target.type === "search" ? 200 : 0, target.form);
});

function filter(form) {
  const url = `?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`;
  loading?.abort();
  const request = (loading = new XMLHttpRequest()); // It parses the page without a string ever becoming HTML here.
  request.open("GET", url);
  request.responseType = "document";
  request.onload = request.onerror = () => {
    if (!request.response?.getElementById("results")) return location.assign(url);
    for (const id of ["results", "more-results"]) {
      document.getElementById(id)?.replaceWith(request.response.getElementById(id));
    }
    history.replaceState(null, "", url);
  };
  request.send();
}

// Reloading the page that shows a new key must not make another.
const shownOnce = document.querySelector("[data-reload-as]");
if (shownOnce) history.replaceState(null, "", shownOnce.dataset.reloadAs);
