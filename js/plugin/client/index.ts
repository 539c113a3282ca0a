// The plugin's part in the host's web UI: an AMD module that adds pages to Settings.
import { SETTINGS } from '../names';
import type { Antd, React, WebApp } from './host';
import { createPages } from './pages';

declare function define(modules: ['react', 'antd'], factory: (react: React, antd: Antd) => object): void;

const ICON = 'UnorderedListOutlined';
const ENGLISH = { menu: 'Redis queue', dashboard: 'Dashboard', metrics: 'Metrics' };
const TITLES: Record<string, typeof ENGLISH | undefined> = {
  'vi-VN': { menu: 'Hàng đợi Redis', dashboard: 'Bảng điều khiển', metrics: 'Số liệu' },
  'zh-CN': { menu: 'Redis 队列', dashboard: '仪表盘', metrics: '指标' },
};

function addSettings({ apiClient, pluginSettingsManager: settings }: WebApp, react: React, antd: Antd): void {
  const titles = TITLES[apiClient.auth.locale ?? ''] ?? ENGLISH;
  const pages = createPages(react, antd, apiClient);
  const tabs = (['dashboard', 'metrics'] as const).map((key) => ({
    key,
    title: titles[key],
    Component: pages[key],
  }));

  if ('addMenuItem' in settings) {
    settings.addMenuItem({ key: SETTINGS, title: titles.menu, icon: ICON });
    for (const tab of tabs) settings.addPageTabItem({ menuKey: SETTINGS, ...tab });
  } else {
    settings.add(SETTINGS, { title: titles.menu, icon: ICON });
    for (const { key, ...tab } of tabs) settings.add(`${SETTINGS}.${key}`, tab);
  }
}

// The host's own base class is in a module named after its npm scope, so this one has all that the host calls.
define(['react', 'antd'], (react, antd) => ({
  default: class RedisQueueClient {
    constructor(
      readonly options: object,
      readonly app: WebApp,
    ) {}

    afterAdd() {}

    beforeLoad() {}

    load() {
      addSettings(this.app, react, antd);
    }
  },
}));
