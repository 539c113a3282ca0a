// The entry point `/testing`. `scripts/build-types.mjs` makes its types from these two files.
export * from './context';
export * from './queue';
