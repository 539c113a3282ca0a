// Stands in for the host's web UI, which is too large to install: it runs the plugin's client file, as the real host
// serves it, with the host's axios and in the room that Settings gives it. Preact plays React.
import { build } from 'esbuild';
import { root } from '../../../scripts/paths.mjs';
import { HOST_MODULES, PLUGIN } from './site.mjs';

export const THEMES = {
  light: { colorBgBase: '#fff', colorBgContainer: '#ffffff', colorPrimary: '#1677ff' },
  dark: { colorBgBase: '#000', colorBgContainer: '#141414', colorPrimary: '#722ed1' },
};

const SHELL = `
  import Axios from 'axios';
  import * as react from 'preact/compat';

  const headers = { authorization: 'Bearer ' + user.token, 'X-Locale': user.locale };
  const axios = Axios.create({ baseURL: '/api/', headers });
  const apiClient = { axios, request: axios.request, getHeaders: () => headers, auth: { locale: user.locale } };
  const antd = { theme: { useToken: () => ({ token: user.theme }) } };
  const pluginSettingsManager = {
    add(name, { title, Component }) {
      if (location.pathname !== '/admin/settings/' + name.replace('.', '/')) return;
      document.title = title;
      react.render(react.createElement(Component), document.querySelector('main'));
    },
  };
  window.define = (_, factory) => new (factory(react, antd).default)({}, { apiClient, pluginSettingsManager }).load();`;

const { outputFiles } = await build({
  stdin: { contents: SHELL, resolveDir: root },
  nodePaths: [HOST_MODULES],
  bundle: true,
  write: false,
  logLevel: 'error',
});

/** Opens Settings → Redis queue → `path` as `user`: `{ token, locale, theme }`. */
export async function openSettings(page, host, path, { token, locale = 'en-US', theme = THEMES.light }) {
  const body = `<!doctype html><meta charset="utf-8">
    <body style="margin: 0; background: ${theme.colorBgBase}"><main style="margin: 24px 24px 24px 224px"></main>
    <script>const user = ${JSON.stringify({ token, locale, theme })};</script>
    <script>${outputFiles[0].text}</script>
    <script src="/static/plugins/${PLUGIN}/dist/client/index.js"></script>`;
  await page.route('**/admin/settings/**', (route) => route.fulfill({ contentType: 'text/html', body }));
  await page.goto('about:blank');
  await page.goto(`${host.url}/admin/settings/redis-queue/${path}`);
}
