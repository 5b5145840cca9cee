// Strings among `children` become text, never markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);

// A card that calls `enlarge` on a click, or on Enter.
function enlarges(card, enlarge) {
  card.tabIndex = 0;
  card.addEventListener("click", enlarge);
  card.addEventListener("keydown", ({ key }) => key === "Enter" && enlarge());
  return card;
}

// Shows a card large, until a click or Escape. The arrow keys call `step` with -1 or 1.
function showInViewer(card, step) {
  const viewer = byId("viewer");
  viewer.replaceChildren(card);
  viewer.onclick = () => viewer.close();
  viewer.onkeydown = ({ key }) => {
    if (key === "ArrowLeft" || key === "ArrowRight") step(key === "ArrowLeft" ? -1 : 1);
  };
  if (!viewer.open) viewer.showModal();
}
