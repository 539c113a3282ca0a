import { button, h } from './dom';
import { line } from './format';

export interface Question {
  title: string;
  text: string;
  /** The label of the button that goes ahead. */
  verb: string;
  danger?: boolean;
}

/** Makes a change, after `question` if there is one. `change` resolves to what the user is told. */
export type Perform = (change: () => Promise<string>, question?: Question) => Promise<void>;

const NOTICE_MS = 6000;

/** Runs the user's changes one at a time, so that a double click is one change. */
export function createCommands(onChanged: () => void) {
  const notices = h('div', { class: 'notices', role: 'status' });
  const element = h('div', {}, notices);
  let busy = false;

  function notify(text: string, failed = false): HTMLElement {
    const notice = h('p', { class: failed ? 'notice failed' : 'notice' }, text);
    if (failed) notice.append(button('Dismiss', () => notice.remove()));
    notices.replaceChildren(notice);
    return notice;
  }

  const perform: Perform = async (change, question) => {
    if (busy || (question && !(await ask(element, question)))) return;
    busy = true;
    notify('Working…');
    try {
      const notice = notify(await change());
      setTimeout(() => notice.remove(), NOTICE_MS);
    } catch (error) {
      notify(`That failed: ${line((error as Error).message)}`, true);
    } finally {
      busy = false;
      onChanged();
    }
  };

  return { element, perform };
}

function ask(parent: Element, { title, text, verb, danger }: Question): Promise<boolean> {
  const dialog: HTMLDialogElement = h(
    'dialog',
    { 'aria-labelledby': 'question', 'aria-describedby': 'consequence' },
    h('h2', { id: 'question' }, title),
    h('p', { id: 'consequence' }, text),
    h(
      'div',
      { class: 'buttons' },
      button('Cancel', () => dialog.close(), { autofocus: true }),
      button(verb, () => dialog.close('yes'), { class: danger ? 'primary danger' : 'primary' }),
    ),
  );
  parent.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener('close', () => {
      dialog.remove();
      resolve(dialog.returnValue === 'yes');
    });
  });
}
