import { describeOutbox } from './suite.mjs';

await describeOutbox('postgres');
