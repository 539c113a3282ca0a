import { describeOutbox } from './suite.mjs';

await describeOutbox('mysql');
