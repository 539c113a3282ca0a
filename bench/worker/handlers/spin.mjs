/** @type {import('../../../js/index.js').IsolatedHandler} */
export default function spin(_, { progress }) {
  progress(process.pid);
  for (;;);
}
