import { overHttp } from './http.ts';
import { spanEncoding } from './span-encoding.ts';

export const open = overHttp(spanEncoding);
