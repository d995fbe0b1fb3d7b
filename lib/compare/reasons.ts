/** The scheduler's message without its counts of nodes, which differ between Pods that have the same trouble. */
export function generalReason(message: string): string {
  const listed = /^0\/\d+ nodes are available: (.*?)\.(?: (?:no new claims|preemption:).*)?$/s.exec(
    message.trim(),
  )?.[1];
  // The API server's refusal starts with the Pod's name, and a quota's ends with what was used at the time.
  const refusal = message.replace(/^pods? "[^"]*" is forbidden: /i, '').replace(/^(exceeded quota: [^,]+),.*/s, '$1');
  if (!listed) return refusal.trim() || 'no reason given';
  return listed
    .replace(/^\d+ /, '')
    .split(/, \d+ /)
    .sort()
    .join(', ');
}
