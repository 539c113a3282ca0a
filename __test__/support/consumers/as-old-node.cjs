// `npm run test:runtimes` has real ones.
Object.defineProperty(process.versions, 'node', { value: '18.20.8' });
