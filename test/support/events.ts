import { api } from './api.ts';

/** The Events about an object: all, or those with this reason. */
export const eventsOf = ({ metadata }, reason?) =>
  api.list('v1', 'Event', metadata.namespace, {
    fieldSelector: `involvedObject.uid=${metadata.uid}${reason ? `,reason=${reason}` : ''}`,
  });
