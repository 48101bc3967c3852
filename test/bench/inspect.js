// Run in a replica's network namespace, where its inspector listens on loopback. Prints its live heap, in bytes.
const [{ webSocketDebuggerUrl }] = await (await fetch('http://127.0.0.1:9229/json')).json();
const socket = new WebSocket(webSocketDebuggerUrl);
const next = (event) => new Promise((resolve) => socket.addEventListener(event, resolve, { once: true }));
await next('open');
socket.send(JSON.stringify({ id: 1, method: 'HeapProfiler.collectGarbage' }));
await next('message');
socket.send(JSON.stringify({ id: 2, method: 'Runtime.getHeapUsage' }));
console.log(JSON.parse((await next('message')).data).result.usedSize);
socket.close();
