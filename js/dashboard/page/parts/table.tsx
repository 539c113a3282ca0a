import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { usePage } from '../context';
import { useSteadyRows } from './use-steady-rows';
import type { RowSource } from './use-steady-rows';

export interface Column<Item> {
  title: string;
  /** In place of the plain title. */
  heading?: ComponentChildren;
  sorted?: 'ascending' | 'descending';
  /** A class of tables.css that fixes its width, so that no value moves a button. Without one it takes the rest. */
  size?: 'number' | 'time' | 'id' | 'state';
  cell(item: Item): ComponentChildren;
}

export interface TableProps<Item> extends RowSource<Item> {
  columns: Column<Item>[];
  actions?(item: Item): ComponentChildren;
  /** What a row opens to. */
  details?(item: Item): ComponentChildren;
  /** Shown when there are no items. */
  empty: ComponentChildren;
  /** Told which rows are drawn, frozen ones too. */
  onRows?(keys: string[]): void;
}

/** Give it another `key` when the user asks for other rows: until then, it holds those under the pointer. */
export function Table<Item>(props: TableProps<Item>) {
  const { items, columns, actions, empty, onRows } = props;
  const { words } = usePage();
  const { area, rows, isFrozen } = useSteadyRows(props);
  onRows?.(rows.map(({ key }) => key));
  return (
    <div class="rows" ref={area}>
      {rows.length > 0 && (
        <table>
          <thead>
            <tr>
              {columns.map(({ title, heading, size, sorted }) => (
                <th key={title} scope="col" class={size} aria-sort={sorted}>
                  {heading ?? title}
                </th>
              ))}
              {actions && (
                <th scope="col" class="actions">
                  <span class="unseen">{words.list.actions}</span>
                </th>
              )}
            </tr>
          </thead>
          {rows.map(({ key, item, gone }) => (
            <TableRow key={key} table={props} item={item} gone={gone} />
          ))}
        </table>
      )}
      {items.length === 0 && empty}
      <p class="footnote">{isFrozen && words.list.frozen}</p>
    </div>
  );
}

function TableRow<Item>({ table, item, gone }: { table: TableProps<Item>; item: Item; gone: boolean }) {
  const { columns, actions, details } = table;
  const { words } = usePage();
  const [isOpen, setOpen] = useState(false);
  return (
    <tbody class={gone ? 'gone' : undefined}>
      <tr>
        {columns.map(({ title, size, cell }, index) => (
          <td key={title} class={size} data-title={title}>
            <div class="cell">{cell(item)}</div>
            {gone && index === 0 && <span class="gone-note">{words.list.gone}</span>}
          </td>
        ))}
        {actions && (
          <td class="actions">
            {details && (
              <button type="button" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
                {words.verbs.details}
              </button>
            )}
            {actions(item)}
          </td>
        )}
      </tr>
      {isOpen && (
        <tr>
          <td class="opened" colSpan={columns.length + 1}>
            {details?.(item)}
          </td>
        </tr>
      )}
    </tbody>
  );
}
