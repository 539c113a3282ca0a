// The host's modern web UI loads dist/client-v2/index.js only when this file exists. Nothing runs it.
