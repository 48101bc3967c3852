import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import * as z from 'zod/mini';
import { headerFlaw } from '../../lib/otlp/headers.ts';
import { messageOf } from '../../lib/text.ts';
import { parseAddress } from './address.ts';
import { type Destination, isCertificate } from './destination.ts';

type Variables = Record<string, string | undefined>;

/** Reads OTEL_EXPORTER_OTLP_TRACES_<suffix>, or else the general variable. A failure names the variable. */
function read<T>(env: Variables, suffix: string, parse: (text: string, name: string) => T): T | undefined {
  const name = [`OTEL_EXPORTER_OTLP_TRACES_${suffix}`, `OTEL_EXPORTER_OTLP_${suffix}`].find((each) =>
    env[each]?.trim(),
  );
  try {
    return name === undefined ? undefined : parse(env[name]?.trim() ?? '', name);
  } catch (error) {
    throw new Error(`${name}: ${messageOf(error)}`);
  }
}

const oneOf =
  <const T extends string>(...choices: T[]) =>
  (text: string): T => {
    const choice = z.enum(choices).safeParse(text.toLowerCase());
    if (!choice.success) throw new Error(`must be ${choices.join(' or ')}`);
    return choice.data as T;
  };

function milliseconds(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new Error('must be a number of milliseconds, or 0 for no limit');
  return Number(text);
}

function decodedPair(pair: string): string[] | undefined {
  try {
    return /^(.*?)=(.*)$/s
      .exec(pair)
      ?.slice(1)
      .map((part) => decodeURIComponent(part.trim()));
  } catch {
    return undefined;
  }
}

function headerList(text: string): Record<string, string> {
  const pairs = text.split(',').filter((pair) => pair.trim());
  return Object.fromEntries(
    pairs.map((pair, index) => {
      const [name, value = ''] = decodedPair(pair) ?? [];
      const flaw = name ? headerFlaw(name, value) : 'is not a percent-encoded name=value';
      if (flaw) throw new Error(`entry ${index + 1} ${flaw}`);
      return [name?.toLowerCase(), value];
    }),
  );
}

/** The system's message would quote the value, which may be a key that was given in place of its file's name. */
function contentOf(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    throw new Error(`must name a file that can be read (${(error as NodeJS.ErrnoException).code})`);
  }
}

function certificateIn(file: string): string {
  const pem = contentOf(file);
  if (!isCertificate(pem)) throw new Error('the file holds no PEM certificate');
  return pem;
}

function clientPair(env: Variables): { certFile?: string | undefined; keyFile?: string | undefined } {
  const certFile = read(env, 'CLIENT_CERTIFICATE', (file) => certificateIn(file) && file);
  const keyFile = read(env, 'CLIENT_KEY', (file) => {
    createSecureContext({ key: contentOf(file), cert: certFile && contentOf(certFile) });
    return file;
  });
  if (!certFile !== !keyFile) {
    throw new Error('OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY: set both or neither');
  }
  return { certFile, keyFile };
}

/** The collector of labelled namespaces, from OpenTelemetry's standard variables. */
export function defaultDestination(env: Variables, namespace: string | undefined): Destination | undefined {
  const protocol = read(env, 'PROTOCOL', oneOf('grpc', 'http/protobuf'));
  const insecure = read(env, 'INSECURE', oneOf('true', 'false'));
  const gzip = read(env, 'COMPRESSION', oneOf('gzip', 'none')) === 'gzip' || undefined;
  const timeoutMs = read(env, 'TIMEOUT', milliseconds);
  const ca = read(env, 'CERTIFICATE', certificateIn);
  const headers = read(env, 'HEADERS', headerList);
  const pair = clientPair(env);
  const hasCredentials = Boolean(headers ?? pair.certFile);
  const tls = insecure ? insecure === 'false' : Boolean(ca ?? pair.certFile) || undefined;
  const address = read(env, 'ENDPOINT', (text, name) => {
    const parsed = parseAddress(text, {
      protocol,
      tls,
      hasCredentials,
      namespace,
      exactPath: name.includes('_TRACES_'),
    });
    if ('problem' in parsed) throw new Error(`the address ${parsed.problem}`);
    return parsed;
  });
  return (
    address && {
      key: 'default',
      collector: { ...address, guarded: false, ca, gzip, timeoutMs },
      credentials: hasCredentials ? { from: 'settings', headers: headers ?? {}, ...pair } : undefined,
    }
  );
}
