// As much of a host as the plugin needs to publish, for tests that do not depend on the host's own behaviour.
const { EventEmitter } = require('node:events');
const { join } = require('node:path');

class Plugin {
  constructor(app) {
    this.app = app;
  }

  beforeLoad() {}
}

class MemoryEventQueueAdapter {
  constructor({ appName, logger }) {
    this.storagePath = join(logger.storage, appName, 'event-queue.json');
  }

  isConnected() {
    return false;
  }
}

class Application extends EventEmitter {
  telemetry = { started: false };
  pm = new Map();
  db = { sequelize: { getDialect: () => 'sqlite' } };

  constructor({ name, storage, logger }) {
    super();
    this.name = name;
    // The logger is all that the plugin hands from the app to the memory queue.
    this.logger = { storage, child: () => logger };
  }

  /** Makes a new event queue and loads the plugin, as a start and a restart do. */
  load(PluginClass) {
    this.eventQueue = {
      adapter: new MemoryEventQueueAdapter({ appName: this.name, logger: this.logger }),
      events: new Map(),
      setAdapter: (adapter) => void (this.eventQueue.adapter = adapter),
      isConnected: () => this.eventQueue.adapter.isConnected(),
    };
    const plugin = new PluginClass(this);
    plugin.beforeLoad();
    return { hosted: this.eventQueue.adapter, queue: plugin.queue };
  }
}

module.exports = { Application, Plugin, MemoryEventQueueAdapter };
