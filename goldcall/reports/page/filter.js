const form = document.getElementById("filter");
const steps = [...document.querySelectorAll(".step")];
// Not the labels beside them: "gold" and "model" would match every step.
const texts = steps.map((step) =>
  [...step.querySelectorAll(":scope > summary, dd")].map((part) => part.textContent).join("\n").toLowerCase());

function filter() {
  const wanted = Object.fromEntries(new FormData(form));
  const text = wanted.text.trim().toLowerCase();
  let shown = 0;
  steps.forEach((step, at) => {
    const statuses = step.dataset.status.split(" ");
    const fits = (!wanted.status || wanted.status.split(" ").some((each) => statuses.includes(each)))
      && ["cause", "class", "api", "group"].every((name) => !wanted[name] || wanted[name] === step.dataset[name])
      && texts[at].includes(text);
    step.hidden = !fits;
    shown += fits;
  });
  document.getElementById("count").textContent = `${shown} of ${steps.length}`;
  document.getElementById("none").hidden = shown > 0;
}

for (const link of document.querySelectorAll("[data-pick]")) {
  link.addEventListener("click", () => {
    form.reset();
    form.elements[link.dataset.pick].value = link.dataset.value;
    filter();
  });
}
// Steps share most of their messages, so the page holds each once, and a fold gets its copies when it is opened.
for (const fold of document.querySelectorAll("[data-messages]")) {
  fold.addEventListener("toggle", () => {
    const copies = fold.dataset.messages.split(" ").map((id) => document.getElementById(`m${id}`).content.cloneNode(true));
    fold.querySelector("dl").replaceChildren(...copies);
  }, { once: true });
}
form.addEventListener("input", filter);
form.addEventListener("reset", () => setTimeout(filter));
form.addEventListener("submit", (event) => event.preventDefault());
window.addEventListener("pageshow", filter);
form.hidden = false;
filter();
