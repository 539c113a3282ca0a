// The page that `digiforce-queue dashboard` serves: the dashboard, behind a form that asks for the token.
import type { DashboardReply, DashboardRequest } from '../protocol';
import { mountDashboard } from './mount';

const TOKEN_KEY = 'digiforce-queue-token';

const main = document.querySelector('main')!;
const form = document.querySelector('form')!;
const input = form.querySelector('input')!;
const refused = form.querySelector<HTMLElement>('[role=alert]')!;
let unmount: (() => void) | undefined;

function signIn(token: string): void {
  sessionStorage.setItem(TOKEN_KEY, token);
  form.hidden = true;
  form.reset();
  unmount?.();
  unmount = mountDashboard(main, { send: (request) => send(request, token) });
}

function askForToken(wasRefused: boolean): void {
  sessionStorage.removeItem(TOKEN_KEY);
  unmount?.();
  refused.hidden = !wasRefused;
  form.hidden = false;
  input.focus();
}

async function send(request: DashboardRequest, token: string): Promise<DashboardReply> {
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  // Relative, so that the page also works under a path of a reverse proxy.
  const response = await fetch('api', { method: 'POST', headers, body: JSON.stringify(request) }).catch(
    () => {
      throw new Error(
        'The dashboard’s server does not answer. Is "digiforce-queue dashboard" still running?',
      );
    },
  );
  if (response.status === 401) askForToken(true);
  return response.json().catch(() => {
    throw new Error(`The dashboard’s server answered with status ${response.status}.`);
  });
}

function start(): void {
  const linked = new URLSearchParams(location.hash.slice(1)).get('token');
  // Out of the address bar, where a screenshot or a copied link would give it away.
  if (linked) history.replaceState(null, '', location.pathname);
  const token = linked ?? sessionStorage.getItem(TOKEN_KEY);
  if (token) signIn(token);
  else askForToken(false);
}

form.addEventListener('submit', (event) => {
  event.preventDefault();
  signIn(input.value.trim());
});
addEventListener('hashchange', start);
start();
