// Building elements. Text given to these functions stays text.

const $ = (id) => document.getElementById(id);
const content = JSON.parse($("content").textContent);

/** As in `element("a.muted", { href }, "text")`: a tag with its classes, perhaps properties, and then children. */
function element(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (rest[0]?.constructor === Object) Object.assign(node, rest.shift());
  node.classList.add(...classes);
  return fill(node, rest);
}

/** Children may be nested in arrays, and those that are null, false, 0 or empty are left out. */
function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

const badge = (tone, text) => element("span.badge", { className: tone ?? "" }, text);
const muted = (...children) => element("div.muted", children);
const plainList = (items, draw) => element("ul.plain", items.map(draw));
const dotted = (...parts) => parts.filter(Boolean).join(" · ");
const counted = (count, noun, plural = `${noun}s`) => `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
const spaced = (name) => name?.replaceAll("_", " ");
const KIND_HEADINGS = { diagnosis: "Diagnoses", procedure: "Procedures", medication: "Medications" };
