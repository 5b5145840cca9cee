// What the page knows, and who redraws when it changes.

export const state = {
  session: null, // The images' names, and other facts that never change.
  classes: new Map(), // By key: its name, and a Map of its points' names.
  images: new Map(), // By name: whether it is complete, and a Map of its shapes.
  results: { round: -1 },
  threshold: 0,
  order: [], // The numbers of the listed images, in review order.
  shown: null, // The image in the editor: number, name, size, the model's labels, and its preview.
  selected: null, // The key of an object in it.
  activeClass: null, // That of the next box, and of the crops.
  placing: null, // The key of the point that a click places.
  draft: {}, // Points with no box, until there are enough of them to save.
  masking: false, // Whether clicks and boxes make masks.
  outlining: 0, // The masks that have been asked for, and are still to come.
  mode: "editor",
  bare: false, // Whether boxes are hidden.
  version: 0, // Rises with every change.
};

const listeners = [];
let due = new Set();

export function on(topics, listener) {
  listeners.push({ topics: topics.split(" "), listener });
}

// Each listener runs once, after the current action has made all its changes.
export function changed(...topics) {
  state.version++;
  if (!due.size) {
    queueMicrotask(() => {
      const now = due;
      due = new Set();
      for (const { topics, listener } of listeners) if (topics.some((topic) => now.has(topic))) listener();
    });
  }
  for (const topic of topics) due.add(topic);
}

export const hasResults = () => "counts" in state.results;

export const marksOn = (name) => state.images.get(name) ?? { complete: false, shapes: new Map() };

export const nameOfClass = (key) => state.classes.get(key)?.name ?? key;

export function colourOf(key) {
  const { colours } = state.session;
  return colours[Math.max(0, [...state.classes.keys()].indexOf(key)) % colours.length];
}
