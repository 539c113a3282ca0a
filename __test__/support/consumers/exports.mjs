// Prints, for each export, whether `import` and `require` give the same class.
import { createRequire } from 'node:module';
import * as imported from 'digiforce-plugin-queue-adapter-redis';

const required = createRequire(import.meta.url)('digiforce-plugin-queue-adapter-redis');
const names = new Set([...Object.keys(imported), ...Object.keys(required)]);
const isSame = (name) => typeof imported[name] === 'function' && imported[name] === required[name];
console.log(JSON.stringify(Object.fromEntries([...names].map((name) => [name, isSame(name)]))));
