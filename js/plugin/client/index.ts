// The plugin's part in the host's web UI: an AMD module that adds pages to Settings.
import { wordsFor } from '../../dashboard/page/words/languages';
import { SETTINGS } from '../names';
import type { Antd, React, WebApp } from './host';
import { createPage } from './pages';

declare function define(modules: ['react', 'antd'], factory: (react: React, antd: Antd) => object): void;

const ICON = 'UnorderedListOutlined';

function addSettings({ apiClient, pluginSettingsManager: settings }: WebApp, react: React, antd: Antd): void {
  const titles = wordsFor(apiClient.auth.locale).host;
  const page = (view: 'dashboard' | 'metrics') => createPage(view, react, antd, apiClient);
  const tabs = [
    { key: 'dashboard', title: titles.dashboard, Component: page('dashboard') },
    { key: 'metrics', title: titles.metrics, Component: page('metrics') },
    // The role editor offers only the permissions of pages.
    { key: 'write', title: titles.write, Component: page('dashboard'), hidden: true },
  ];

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
