import { mountDashboard } from '../../dashboard/page/mount';
import type { DashboardReply, DashboardRequest } from '../../dashboard/protocol';
import { RESOURCE } from '../names';
import type { Antd, ApiClient, Component, React } from './host';

/** A page for each of the plugin's HTTP actions, so that the host's role editor offers a permission for each. */
export function createPages(
  react: React,
  antd: Antd,
  api: ApiClient,
): Record<'dashboard' | 'metrics', Component> {
  async function send(data: DashboardRequest): Promise<DashboardReply> {
    const url = `${RESOURCE}:dashboard`;
    const response = await api.request<{ data: DashboardReply }>({
      url,
      method: 'post',
      data,
      skipNotify: true,
    });
    return response.data.data;
  }

  function Dashboard() {
    const element = react.useRef<HTMLElement>(null);
    const theme = isDark(antd.theme.useToken().token.colorBgBase) ? 'dark' : 'light';
    react.useEffect(() => mountDashboard(element.current!, { send, theme }), [theme]);
    return react.createElement('div', { ref: element });
  }

  function Metrics() {
    const [text, setText] = react.useState('');
    const { colorBgContainer: background, colorText: color } = antd.theme.useToken().token;
    react.useEffect(() => {
      api.request<string>({ url: `${RESOURCE}:metrics`, skipNotify: true }).then(
        (response) => setText(response.data),
        (error) => setText(error.response?.data?.errors?.[0]?.message ?? error.message),
      );
    }, []);
    return react.createElement('pre', { style: { background, color, margin: 0, padding: 24 } }, text);
  }

  return { dashboard: Dashboard, metrics: Metrics };
}

/** A theme of the host says that it is dark only by its colours, which are `#rgb` or `#rrggbb`. */
function isDark(background: string): boolean {
  return /^#[0-7]/.test(background);
}
