import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createSecureContext } from 'node:tls';
import { messageOf } from '../../lib/text.ts';
import { log } from '../log.ts';

export interface KeyPair {
  cert: string;
  key: string;
}

// The kubelet renews a Secret's files by swapping a link, which file watchers miss.
const POLL_MS = 1000;

function readPair(dir: string): KeyPair {
  return { cert: readFileSync(join(dir, 'tls.crt'), 'utf8'), key: readFileSync(join(dir, 'tls.key'), 'utf8') };
}

/** An empty file passes `createSecureContext`, as does a key of another type. Either would fail every handshake. */
function checked(pair: KeyPair): KeyPair {
  if (!pair.cert || !pair.key) throw new Error('tls.crt or tls.key is empty');
  createSecureContext(pair);
  if (!new X509Certificate(pair.cert).checkPrivateKey(createPrivateKey(pair.key)))
    throw new Error('tls.key is not the key of tls.crt');
  return pair;
}

/** The serving certificate in a folder. If the files there are unusable, the last usable pair stays in service. */
export class Certificate {
  readonly #dir: string;
  #complaint: string | undefined;
  pair: KeyPair;

  constructor(dir: string) {
    this.#dir = dir;
    try {
      this.pair = checked(readPair(dir));
    } catch (error) {
      throw new Error(`JOBTRACER_TLS_DIR: must hold a matching tls.crt and tls.key (${messageOf(error)})`);
    }
  }

  get expiresAt(): number {
    return new X509Certificate(this.pair.cert).validToDate.getTime();
  }

  follow(onRenewal: (pair: KeyPair) => void): void {
    setInterval(() => {
      try {
        const pair = readPair(this.#dir);
        if (pair.cert === this.pair.cert && pair.key === this.pair.key) return;
        this.pair = checked(pair);
        this.#complaint = undefined;
        onRenewal(pair);
        log.info({ expires: new Date(this.expiresAt) }, 'serving a renewed certificate');
      } catch (error) {
        if (this.#complaint !== messageOf(error))
          log.warn({ error: messageOf(error) }, 'keeping the last good certificate');
        this.#complaint = messageOf(error);
      }
    }, POLL_MS).unref();
  }
}
