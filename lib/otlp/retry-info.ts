import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';

function fieldsOf(message: Uint8Array | undefined, wanted: number): (Uint8Array | number)[] {
  const reader = new BinaryReader(message ?? new Uint8Array());
  const values = [];
  while (reader.pos < reader.len) {
    const [field, type] = reader.tag();
    if (field !== wanted) reader.skip(type);
    else values.push(type === WireType.Varint ? Number(reader.int64()) : reader.bytes());
  }
  return values;
}

const bytesOf = (message: Uint8Array | undefined, field: number) =>
  fieldsOf(message, field).filter((value) => typeof value !== 'number');

const numberOf = (message: Uint8Array | undefined, field: number) => Number(fieldsOf(message, field)[0] ?? 0);

/** The delay in a google.rpc.Status whose details (field 3) hold a google.rpc.RetryInfo. */
export function retryInfoMs(status: Uint8Array | undefined): number | undefined {
  try {
    const isRetryInfo = (any: Uint8Array) =>
      new TextDecoder().decode(bytesOf(any, 1)[0]).endsWith('/google.rpc.RetryInfo');
    const retryInfo = bytesOf(status, 3).find(isRetryInfo);
    const [duration] = bytesOf(bytesOf(retryInfo, 2)[0], 1);
    return retryInfo && numberOf(duration, 1) * 1000 + numberOf(duration, 2) / 1e6;
  } catch {
    return undefined;
  }
}
