// The page that `digiforce-queue dashboard` serves: the dashboard, behind a form that asks for the token.
import type { DashboardReply, DashboardRequest } from '../protocol';
import { mountDashboard } from './mount';
import { post, replyOf } from './requests';
import { linkTo, readRoute } from './route';
import type { Route } from './route';

const TOKEN_KEY = 'digiforce-queue-token';

export function showBehindToken(main: HTMLElement, form: HTMLFormElement): void {
  const input = form.querySelector('input')!;
  const refused = form.querySelector<HTMLElement>('[role=alert]')!;
  let unmount: (() => void) | undefined;

  function signIn(token: string): void {
    sessionStorage.setItem(TOKEN_KEY, token);
    form.hidden = true;
    form.reset();
    unmount?.();
    unmount = mountDashboard(main, {
      send: (request, signal) => send(request, signal, token),
      scrape: { url: new URL('metrics', location.href).href, access: 'token' },
    });
  }

  function askForToken(wasRefused: boolean): void {
    sessionStorage.removeItem(TOKEN_KEY);
    unmount?.();
    refused.hidden = !wasRefused;
    form.hidden = false;
    input.focus();
  }

  async function send(
    request: DashboardRequest,
    signal: AbortSignal,
    token: string,
  ): Promise<DashboardReply> {
    const response = await post(request, signal, { authorization: `Bearer ${token}` });
    // The refusal of an earlier token may arrive late.
    if (response.status === 401 && token === sessionStorage.getItem(TOKEN_KEY)) askForToken(true);
    return replyOf(response);
  }

  form.addEventListener('submit', (event) => {
    event.preventDefault();
    signIn(input.value.trim());
  });
  addEventListener('hashchange', () => {
    const linked = takeLinkedToken();
    if (linked) signIn(linked);
  });

  const token = takeLinkedToken() || sessionStorage.getItem(TOKEN_KEY);
  if (token) signIn(token);
  else askForToken(false);
}

/** Takes the token out of the address, where a screenshot or a copied link would give it away. */
function takeLinkedToken(): string | undefined {
  const { token, ...route }: Route & { token?: string } = readRoute();
  if (token !== undefined) history.replaceState(null, '', linkTo(route));
  return token;
}
