// Making elements, and telling the user things.

export const byId = (id) => document.getElementById(id);

// Strings among `children` become text, never markup. Attributes that are functions are listeners.
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (name === "style") Object.assign(node.style, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

// Replaces a list's rows. It leaves a name that is being typed alone, and keeps the keyboard's place.
export function refill(list, rows) {
  if (list.querySelector("input:focus")) return;
  const place = [...list.querySelectorAll("button")].indexOf(document.activeElement);
  list.replaceChildren(...rows);
  list.querySelectorAll("button")[place]?.focus();
}

export const paragraphs = (lines) => lines.map((line) => element("p", {}, line));

export function onClicks(actionsById) {
  for (const [id, action] of Object.entries(actionsById)) byId(id).addEventListener("click", () => action());
}

// Bytes of a file's name that are not UTF-8, as the terminal shows them.
export const printable = (name) =>
  name.replace(/[\0-\x1f\udc80-\udcff]/gu, (odd) => `\\x${(odd.charCodeAt(0) & 255).toString(16).padStart(2, "0")}`);

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

let fading;
export function say(text) {
  Object.assign(byId("message"), { textContent: text, hidden: false });
  clearTimeout(fading);
  fading = setTimeout(() => { byId("message").hidden = true; }, 2500 + 45 * text.length);
}
