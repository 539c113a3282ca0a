// dist/index.js. It is apart from the package's code, and built for any Node.js, to say why that can not start.
import { bundledError, oldNodeError } from './queue/native/unsupported';

// In a bundle that is an ES module, the first `require` would fail with no word of the cause.
if (typeof __dirname === 'undefined') throw bundledError();

try {
  module.exports = require('./api.js');
} catch (error) {
  // A Node.js that can parse the code hears of its age at the first use, where that stops the host's start.
  throw oldNodeError() ?? error;
}
