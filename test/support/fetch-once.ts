/**
 * Uses a connection of its own, as a server may close an idle one just when a busy test reuses it. The time limit
 * ends a request to a pod that has vanished, which would otherwise keep the process alive for five minutes.
 */
export const fetchOnce = (url) => fetch(url, { headers: { connection: 'close' }, signal: AbortSignal.timeout(60_000) });
