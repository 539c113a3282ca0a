export default async function empty() {}
