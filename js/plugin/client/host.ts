// The parts of the host's web UI, and of the libraries that it provides, that the client uses.

export type Component = () => unknown;

export interface React {
  createElement(type: string, props: object | null, ...children: unknown[]): unknown;
  useEffect(effect: () => (() => void) | void, dependencies: unknown[]): void;
  useRef<Value>(initial: null): { current: Value | null };
  useState<Value>(initial: Value): [Value, (value: Value) => void];
}

export interface Antd {
  theme: { useToken(): { token: { colorBgBase: string; colorBgContainer: string; colorText: string } } };
}

export interface ApiClient {
  request<Body>(config: {
    url: string;
    method?: string;
    data?: unknown;
    skipNotify: true;
  }): Promise<{ data: Body }>;
}

interface ClassicSettings {
  add(name: string, page: { title: string; icon?: string; Component?: Component }): void;
}

interface ModernSettings {
  addMenuItem(menu: { key: string; title: string; icon: string }): void;
  addPageTabItem(page: { menuKey: string; key: string; title: string; Component: Component }): void;
}

export interface WebApp {
  apiClient: ApiClient & { auth: { locale?: string } };
  pluginSettingsManager: ClassicSettings | ModernSettings;
}
