import { button, h, keyedViews, setText, syncChildren } from './dom';

export interface Column<Item> {
  title: string;
  text(item: Item): string;
  /** Classes of the cell: `wide` takes the spare room, `number` and `code` style it. */
  class?: string;
  /** Shows the text as a badge of this tone. */
  badge?(item: Item): string;
}

export interface RowAction<Item> {
  label: string;
  danger?: boolean;
  run(item: Item): unknown;
}

export interface TableSpec<Item> {
  key(item: Item): string;
  columns: Column<Item>[];
  actions?: RowAction<Item>[];
  /** What a row opens to. */
  details?(item: Item): Node[];
}

/** A table whose rows survive a refresh, with their focus, selected text and open details. */
export function createTable<Item>(spec: TableSpec<Item>) {
  const head = h(
    'thead',
    {},
    h(
      'tr',
      {},
      ...spec.columns.map((column) => h('th', { scope: 'col', class: column.class }, column.title)),
      spec.actions && h('th', { scope: 'col' }, h('span', { class: 'unseen' }, 'Actions')),
    ),
  );
  const element = h('table', { hidden: true }, head);
  const rowsOf = keyedViews(spec.key, (item) => createRow(spec, item));
  return {
    element,
    update(items: Item[]): void {
      const rows = rowsOf(items);
      for (const [row, item] of rows) row.update(item);
      syncChildren(element, [head, ...rows.map(([row]) => row.element)]);
      element.hidden = items.length === 0;
    },
  };
}

function createRow<Item>({ columns, actions, details }: TableSpec<Item>, first: Item) {
  let item = first;
  const cells = columns.map((column) => ({ column, content: h('span') }));
  const toggle = details && button('Details', () => toggleDetails(), { 'aria-expanded': 'false' });
  const buttons = actions?.map(({ label, danger, run }) =>
    button(label, () => run(item), { class: danger ? 'danger' : undefined }),
  );
  const summary = h(
    'tr',
    {},
    ...cells.map(({ column, content }) =>
      h('td', { class: column.class, 'data-title': column.title }, content),
    ),
    buttons && h('td', { class: 'row-actions' }, toggle, ...buttons),
  );
  const element = h('tbody', {}, summary);

  function toggleDetails(): void {
    const opening = element.rows.length === 1;
    toggle?.setAttribute('aria-expanded', `${opening}`);
    if (!opening) return element.deleteRow(1);
    const content = h('div', { class: 'details' }, ...(details?.(item) ?? []));
    element.append(h('tr', {}, h('td', { colspan: summary.cells.length, class: 'opened' }, content)));
  }

  return {
    element,
    update(latest: Item): void {
      item = latest;
      for (const { column, content } of cells) {
        setText(content, column.text(item));
        if (column.badge) content.className = `badge ${column.badge(item)}`;
      }
    },
  };
}
