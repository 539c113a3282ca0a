// Strings only ever become text nodes and attribute values here: the page parses no HTML.

export type Child = Node | string | false | null | undefined;

type Attributes = Record<string, string | number | boolean | undefined>;

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag: keyof SVGElementTagNameMap, attributes: Attributes = {}, ...children: Child[]) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

export function button(label: string, onClick: () => unknown, attributes: Attributes = {}) {
  const element = h('button', { type: 'button', ...attributes }, label);
  element.addEventListener('click', onClick);
  return element;
}

/** Leaves unchanged text alone, which keeps the user's selection and spares screen readers a repeat. */
export function setText(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

/** Like `replaceChildren`, but a child that stays is not detached, and so keeps the focus. */
export function syncChildren(parent: Element, children: Element[]): void {
  const wanted = new Set(children);
  for (const child of Array.from(parent.children)) if (!wanted.has(child)) child.remove();
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}

/** Keeps one view for each key across refreshes, in the order of `items`. */
export function keyedViews<Item, View>(keyOf: (item: Item) => string, create: (item: Item) => View) {
  let views = new Map<string, View>();
  return (items: Item[]): [View, Item][] => {
    const pairs = items.map((item): [View, Item] => [views.get(keyOf(item)) ?? create(item), item]);
    views = new Map(pairs.map(([view, item]) => [keyOf(item), view]));
    return pairs;
  };
}

function fill<Target extends Element>(element: Target, attributes: Attributes, children: Child[]): Target {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? '' : `${value}`);
  }
  element.append(...children.filter((child): child is Node | string => Boolean(child)));
  return element;
}
