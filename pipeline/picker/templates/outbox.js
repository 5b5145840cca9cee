// Edits on their way to the file. They wait in the browser's storage, so a reload, a closed tab or
// a stopped server loses none: the next page on these marks sends them.
import { REFUSED, post } from "./api.js";
import { changed, state } from "./state.js";

const unstored = new Map(); // Those for which the storage had no room.
const tab = Math.random().toString(36).slice(2);
let time = 0, sending = null;

export const outbox = { trouble: null, onSaved: () => {}, onRefused: () => {} };

const prefix = () => `partgraph ${state.session.identity} `;

function inStorage(use) {
  try {
    return use(localStorage) ?? true;
  } catch {
    return null;
  }
}

// Oldest first, from all tabs.
export function waiting() {
  const stored = inStorage((storage) => Object.keys(storage).filter((id) => id.startsWith(prefix())).map((id) => [id, JSON.parse(storage[id])]));
  return [...(stored ?? []), ...unstored].map(([id, changes]) => ({ id, changes })).sort((a, b) => (a.id < b.id ? -1 : 1));
}

export function send(changes) {
  time = Math.max(Date.now(), time + 1);
  const id = `${prefix()}${time} ${tab}`;
  if (!inStorage((storage) => storage.setItem(id, JSON.stringify(changes)))) unstored.set(id, changes);
  changed("saving");
  flush();
}

// Resolves to whether all edits have been dealt with.
export function flush() {
  sending ??= deliver().finally(() => { sending = null; changed("saving"); });
  return sending;
}

async function deliver() {
  for (let edit; (edit = waiting()[0]); ) {
    try {
      outbox.onSaved(await post("edit", edit), edit.id.endsWith(tab));
    } catch (error) {
      if (error.status !== REFUSED) {
        outbox.trouble = error;
        return false;
      }
      outbox.onRefused(error);
    }
    unstored.delete(edit.id);
    inStorage((storage) => storage.removeItem(edit.id));
  }
  outbox.trouble = null;
  return true;
}

addEventListener("beforeunload", (event) => {
  if (unstored.size || state.outlining || (outbox.trouble && waiting().length)) event.preventDefault();
});
