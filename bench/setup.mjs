// Builds the package and installs the peers. It runs before them, so it must import none.
import '../scripts/setup.mjs';
import { fileURLToPath } from 'node:url';
import { ensureDependencies } from '../scripts/dependencies.mjs';

ensureDependencies(fileURLToPath(new URL('.', import.meta.url)));
