"use strict";
// Builds elements. Text only ever becomes a text node, so no name can become markup.

const [SVG, SVG_TAGS] = ["http://www.w3.org/2000/svg", ["svg", "path"]];
const byId = (id) => document.getElementById(id);
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

// An attribute that starts with "--" is a CSS variable.
function el(tag, attributes = {}, ...children) {
  const element = SVG_TAGS.includes(tag) ? document.createElementNS(SVG, tag) : document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) {
    if (value === null || value === undefined || value === false) continue;
    if (key.startsWith("--")) element.style.setProperty(key, value);
    else element.setAttribute(key, value);
  }
  element.append(...present(children));
  return element;
}

// Changes only what differs, so that focus, scrolling and selected text outlive a refresh.
function fill(parent, ...children) {
  morphChildren(parent, el("div", {}, children));
}

function morphChildren(parent, model) {
  const wanted = [...model.childNodes];
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (!old.isEqualNode(node)) morph(old, node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function morph(old, node) {
  if (node.nodeType === Node.TEXT_NODE) {
    old.data = node.data;
    return;
  }
  for (const key of old.getAttributeNames()) if (!node.hasAttribute(key)) old.removeAttribute(key);
  for (const { name, value } of node.attributes) {
    if (name === "style")
      old.style.cssText = value; // The policy refuses a style attribute.
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, node);
}

// Fills a card, or hides it if there is nothing to put in it.
function card(id, ...children) {
  byId(id).hidden = !present(children).length;
  fill(byId(id), children);
}

const named = (text) => el("bdi", {}, text);
const title = (...children) => el("h3", {}, children);
const note = (...children) => el("p", { class: "note" }, children);
const why = (reason) => el("p", { class: "why" }, prose(reason));
const scrolls = (label, child) => el("div", { class: "scrolls", role: "group", "aria-label": label }, child);

// Shows `settings` as code. Not for text that may hold a name, whose backticks are its own.
function prose(text) {
  return text.split(/`([a-z_.]+)`/).map((part, index) => (index % 2 ? el("code", {}, part) : part));
}

function tile(attributes, label, value, detail) {
  const parts = [el("dt", {}, label), el("dd", { class: "value" }, value), el("dd", { class: "note" }, detail)];
  return el("div", { ...attributes, class: `tile ${attributes.class ?? ""}` }, parts);
}

// Each row is {cells, current, class}. The first `textColumns` are aligned as text, and the rest as numbers.
function listTable(label, header, rows, textColumns = 1) {
  const cells = (tag, contents) =>
    contents.map((each, index) => el(tag, { class: index < textColumns && "text" }, each));
  const body = rows.map((row) =>
    el("tr", { "aria-current": row.current && "true", class: row.class }, cells("td", row.cells)),
  );
  const table = el(
    "table",
    { class: "list" },
    el("thead", {}, el("tr", {}, cells("th", header))),
    el("tbody", {}, body),
  );
  return scrolls(label, table);
}

// Makes a link or button scroll to the element with this id.
function revealing(id, control) {
  control.dataset.reveals = id;
  return control;
}

const copyButton = (text) => el("button", { type: "button", class: "copy", "data-copies": text, title: text }, "Copy");

// The Clipboard API is not offered to a page that came over plain HTTP from another machine.
function copy(button) {
  const field = el("textarea", { class: "unseen", readonly: "" }, button.dataset.copies);
  button.after(field);
  field.select();
  button.textContent = document.execCommand("copy") ? "Copied" : "Cannot copy";
  field.remove();
  button.focus();
}

function facts(pairs) {
  const parts = pairs.filter(Boolean).map(([label, value]) => [el("dt", {}, label), el("dd", {}, value)]);
  return el("dl", { class: "facts" }, parts);
}
