import t from 'tap';
import { VERDICTS } from '../../../webhook/admission/fields.ts';
import { api } from '../../support/index.ts';

t.test("every field in the API server's schema of a pod, a container and a volume has a verdict", async (t) => {
  const { components } = await api.request('GET', '/openapi/v3/api/v1', undefined, { accept: 'application/json' });
  t.has(
    Object.keys(VERDICTS).filter((type) => ['PodSpec', 'Container', 'Volume'].includes(type)),
    { length: 3 },
  );
  for (const [type, verdicts] of Object.entries(VERDICTS)) {
    const fields = Object.keys(components.schemas[`io.k8s.api.core.v1.${type}`].properties);
    t.strictSame(
      fields.filter((name) => !Object.hasOwn(verdicts, name)),
      [],
      `${type}, with ${fields.length} fields`,
    );
  }
});
