// The entry point `/testing`. `scripts/build-types.mjs` makes its types from these files.
export * from './context';
export type * from './context-types';
export * from './queue';
