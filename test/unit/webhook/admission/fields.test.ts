// The fields that the test cluster's API server cannot send. The others are tested against it.
import t from 'tap';
import { admit, plainPod, TOKEN_MOUNT } from './fixtures.ts';

const ALWAYS = { policy: { sidecar: 'Always' } };
const NEW = { fieldOfTomorrow: false };
const withVolume = (source) => plainPod({ volumes: [{ name: 'own', ...source }] });

t.test('an unknown field keeps the sidecar out under Auto, at any depth of the table', async (t) => {
  const pods = [
    plainPod(NEW),
    plainPod({ constructor: 1 }),
    plainPod({ securityContext: NEW }),
    plainPod({ initContainers: [{ name: 'first', ...NEW }] }),
    plainPod({}, NEW),
    plainPod({}, { securityContext: NEW }),
    plainPod({}, { resources: NEW }),
    plainPod({}, { volumeMounts: [{ ...TOKEN_MOUNT, ...NEW }] }),
    withVolume(NEW),
    withVolume({ emptyDir: NEW }),
    withVolume({ projected: NEW }),
    withVolume({ projected: { sources: [NEW] } }),
  ];
  for (const pod of pods) t.strictSame([admit(pod).reason, admit(pod, ALWAYS).reason], ['unknown-field', 'injected']);
});

t.test('fields of newer releases have their verdicts', async (t) => {
  const restarting = (action) => plainPod({}, { restartPolicy: 'Never', restartPolicyRules: [{ action }] });
  t.equal(admit(restarting('Restart')).reason, 'injected');
  t.equal(admit(restarting('RestartAllContainers')).reason, 'restart-rules');
  t.equal(admit(plainPod({ schedulingGroup: { podGroupName: 'gang' } })).reason, 'injected');
  t.equal(admit(plainPod({ resources: { limits: { cpu: '1' } } })).reason, 'pod-resources');
});

t.test('an obstacle holds under Always, whichever field comes first', async (t) => {
  const [risk, obstacle] = [{ hostPID: true }, { os: { name: 'windows' } }];
  t.equal(admit(plainPod({ ...risk, ...obstacle }), ALWAYS).reason, 'windows');
  t.equal(admit(plainPod({ ...obstacle, ...risk }), ALWAYS).reason, 'windows');
});

t.test('a token that no container mounts is no token', async (t) => {
  t.equal(admit(plainPod({}, { volumeMounts: [] })).reason, 'no-token');
});

t.test('a sidecar that was taken out stays out on a further pass', async (t) => {
  const { pod } = admit(plainPod());
  pod.spec.initContainers[0].resources.requests = { cpu: '500m' };
  const second = admit(pod);
  t.equal(second.reason, 'resources-rewritten');
  t.strictSame(admit(second.pod).patch, []);
});
