// Building elements. Text given to these functions stays text.

const $ = (id) => document.getElementById(id);
const content = JSON.parse($("content").textContent);

/** Children may be nested in arrays, and those that are null, false, 0 or empty are left out. */
function element(tag, properties, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

const badge = (tone, text) => element("span", { className: `badge ${tone ?? ""}` }, text);
const muted = (...children) => element("div", { className: "muted" }, children);
const counted = (count, noun, plural = `${noun}s`) => `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
const spaced = (name) => name?.replaceAll("_", " ");
const KIND_HEADINGS = { diagnosis: "Diagnoses", procedure: "Procedures", medication: "Medications" };
