// A tenant's collector must not lead into the sender's own pod or to a cloud's metadata service.
import { type LookupAddress, lookup } from 'node:dns';
import { BlockList, isIP, type LookupFunction } from 'node:net';
import { faultWith } from './faults.ts';

const forbidden = new BlockList();
forbidden.addSubnet('0.0.0.0', 8);
forbidden.addSubnet('127.0.0.0', 8);
forbidden.addSubnet('169.254.0.0', 16);
forbidden.addSubnet('::', 127, 'ipv6');
forbidden.addSubnet('fe80::', 10, 'ipv6');
// IPv4 link-local, through NAT64.
forbidden.addSubnet('64:ff9b::a9fe:0', 112, 'ipv6');
// The metadata services that are not link-local: AWS and Google Cloud over IPv6, Alibaba Cloud, and Azure's host.
forbidden.addAddress('fd00:ec2::254', 'ipv6');
forbidden.addAddress('fd20:ce::254', 'ipv6');
forbidden.addAddress('100.100.100.200');
forbidden.addAddress('168.63.129.16');

export function isForbiddenAddress(address: string): boolean {
  const version = isIP(address);
  return version !== 0 && forbidden.check(address, version === 4 ? 'ipv4' : 'ipv6');
}

/** Fails if any of the name's addresses is forbidden. */
export const guardedLookup: LookupFunction = (hostname, options, callback) => {
  lookup(hostname, options, (error, found, family) => {
    const addresses = typeof found === 'string' ? [found] : (found ?? []).map(({ address }) => address);
    callback(error ?? (addresses.some(isForbiddenAddress) ? faultWith('ERR_FORBIDDEN_ADDRESS') : null), found, family);
  });
};

export const checkedAddresses = (host: string): Promise<string[]> =>
  new Promise((resolve, reject) => {
    guardedLookup(host, { all: true, order: 'ipv4first' }, (error, found) =>
      error ? reject(error) : resolve((found as LookupAddress[]).map(({ address }) => address)),
    );
  });
