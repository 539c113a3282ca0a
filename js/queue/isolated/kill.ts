/** Kills a child and all that it has started, but for processes that have left its group. */
export function killGroup(pid: number): void {
  try {
    process.kill(process.platform === 'win32' ? pid : -pid, 'SIGKILL');
  } catch {
    // They have all gone.
  }
}
