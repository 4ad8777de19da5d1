// All text reaches the page through these, as text nodes. Nothing is ever parsed as markup.

export const DOT = " \u00b7 ";

export const byId = (id) => document.getElementById(id);

export const setup = JSON.parse(byId("setup").textContent);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Hides the node if there is no text. Unchanged text is left alone, so that a selection in it lasts. */
export function setText(node, text) {
  if (node.textContent !== (text ?? "")) node.textContent = text;
  node.hidden = !text;
}

export function setIcon(holder, status) {
  if (holder.dataset.icon === status) return;
  holder.dataset.icon = status;
  const icon = byId("icon").content.firstChild.cloneNode(true);
  icon.firstChild.setAttribute("href", `#${status}-icon`);
  holder.replaceChildren(icon);
}

/** Makes a list's children those of `items`, in order. A key keeps its node, and so its focus. */
export function keyedList(list, keyOf, create, update) {
  let nodes = new Map();
  return (items) => {
    const before = nodes;
    nodes = new Map(items.map((item) => [keyOf(item), before.get(keyOf(item)) ?? create(item)]));
    for (const [key, node] of before) if (!nodes.has(key)) node.remove();
    let next = list.firstChild;
    for (const item of items) {
      const node = nodes.get(keyOf(item));
      update(node, item);
      if (node === next) next = next.nextSibling;
      else list.insertBefore(node, next);
    }
  };
}
