import t from 'tap';
import { holdsSecret } from '../../../../webhook/admission/secrets.ts';
import { admit, jobWith, plainPod } from './fixtures.ts';

const variable = (name, value) => plainPod({}, { env: [{ name, value }] });
const running = (...args) => plainPod({}, { command: ['run'], args });
const annotated = (name, value) => plainPod({}, {}, { annotations: { [name]: value } });
// Put together here, so that no scanner takes this file for a leak.
const made = (prefix, length) => prefix + 'A1'.repeat(length / 2);

const CARELESS = [
  ...[
    'PGPASSWORD',
    'db_pass',
    'MYSQL_PWD',
    'SECRET_KEY_BASE',
    'GITHUB_TOKEN_2',
    'apiKey',
    'DD_API_KEY',
    'SENTRY_DSN',
  ].map((name) => variable(name, 'hunter2')),
  variable('AWS_SECRET_ACCESS_KEY', '/Jalr+UtnFEMI'),
  variable('PASSWORD', '$ecr3t'),
  variable('DATABASE_URL', 'postgres://app:hunter2@db/app'),
  variable('DATABASE_URL', 'postgres://app@server:hunter2@db/app'),
  variable('DATABASE_URL', 'app:hunter2@tcp(db:3306)/app'),
  variable('DATABASE_URL', 'jdbc:oracle:thin:app/hunter2@db:1521/app'),
  variable('AUTH_URL', 'https://app:hunter2@example.com'),
  variable('TEAMS_WEBHOOK_URL', 'https://example.com/hunter2'),
  variable('CONFIG', '{"secretKey": "hunter2"}'),
  variable('CACHE', 'redis://:hunter2@cache'),
  variable('CONNECTION', 'Server=db;User Id=app;Password=hunter2;'),
  variable('CONFIG', '{"user": "app", "clientSecret": "hunter2"}'),
  variable('CONFIG', JSON.stringify(JSON.stringify({ password: 'hunter2' }))),
  variable('CONFIG', 'db:\n  password: hunter2\n'),
  variable('HEADERS', 'x-api-key=hunter2'),
  variable('JAVA_OPTS', '-Xmx1g -Ddb.password=hunter2'),
  variable('PEM', '-----BEGIN EC PRIVATE KEY-----'),
  variable('SEED', 'q8Zr3LmX0vB7nT2yKp9WcD4f'),
  variable('LINK', 'https://store.example.com/blob?sv=1&sig=abc'),
  ...[made('ghp_', 36), made('AKIA', 16), made('eyJ', 30), made('xoxb-', 20), made('sk-', 40)].map((text) =>
    running(text),
  ),
  running('--password=hunter2'),
  running('--token', 'hunter2'),
  running('--secret-name=vault', '--db-password', 'hunter2'),
  running('-c', 'PGPASSWORD="hunter2" psql'),
  running('-c', 'mysql -h db -uroot -phunter2 app'),
  running('-c', 'curl -u app:hunter2 https://example.com'),
  running('-c', 'curl -H "Authorization: Bearer hunter2" https://example.com'),
  running('-c', `psql -c "ALTER USER app PASSWORD 'hunter2'"`),
  running('-c', 'curl -su app:hunter2 https://example.com'),
  running('-c', 'curl -H "X-Login: Basic YXBwOmh1bnRlcjI=" https://example.com'),
  annotated('example.com/token', 'hunter2'),
  annotated('note', 'see https://app:hunter2@example.com'),
  plainPod({ initContainers: [{ name: 'first', args: ['--api-key=hunter2'] }] }),
  plainPod({}, { livenessProbe: { httpGet: { httpHeaders: [{ name: 'Authorization', value: 'hunter2' }] } } }),
  plainPod({}, { lifecycle: { preStop: { exec: { command: ['logout', '--token=hunter2'] } } } }),
];

const CAREFUL = [
  variable('PASSWORD', undefined),
  variable('PASSWORD', '$(FROM_A_SECRET)'),
  variable('DATABASE_URL', 'postgres://app:$(PASSWORD)@db:5432/app'),
  variable('AWS_WEB_IDENTITY_TOKEN_FILE', '/var/run/secrets/eks.amazonaws.com/serviceaccount/token'),
  variable('GOOGLE_APPLICATION_CREDENTIALS', '/etc/google/key.json'),
  // EKS Pod Identity gives this to every container.
  variable('AWS_CONTAINER_CREDENTIALS_FULL_URI', 'http://169.254.170.23/v1/credentials'),
  variable('OS_AUTH_URL', 'https://keystone.example.com/v3'),
  variable('AUTH_SERVICE_HOST', 'auth.team.svc'),
  variable('SECRET_NAMESPACE', 'team'),
  variable('DB_SECRET_ARN', 'arn:aws:secretsmanager:eu-west-1:111122223333:secret:db-AbCdEf'),
  variable('DATABASE_URL', 'app:$(PASSWORD)@tcp(db:3306)/app'),
  variable('CONFIG', '{"server":"http://mail:8025","to":"team@example.com"}'),
  variable('SECRET_NAME', 'vault'),
  variable('MAX_TOKENS', '4096'),
  variable('USE_AUTH', 'true'),
  variable('COMMIT', 'c0ffee12'.repeat(5)),
  running('--secret-name=webhook-cert', '--token-file', 'token', '--password', '--verbose'),
  running('-c', 'mysql -p"$PASSWORD"; curl -H "Authorization: Bearer $TOKEN" http://example.com:80/a@b'),
  running('-c', 'echo the token was renewed; mkdir -p out'),
  running('-c', 'echo started at $(date -u +"%Y-%m-%dT%H:%M:%SZ")'),
  running('-c', 'redis-cli -u redis://cache:6379 ping'),
  running('-c', 'echo Basic validation is done'),
  running('-c', 'TOKEN=`cat /var/run/token`'),
  running('--token-url=https://example.com/oauth'),
  annotated('vault.hashicorp.com/agent-inject-template-db', 'export PASSWORD="{{ .Data.password }}"'),
  annotated('checksum/secret', 'c0ffee12'.repeat(8)),
];

const shown = ({ metadata, spec: { containers, initContainers } }) =>
  JSON.stringify([
    metadata.annotations,
    initContainers,
    { ...containers[0], name: undefined, volumeMounts: undefined },
  ]);

t.test('what looks like a credential is found, and what only points to one is not', async (t) => {
  for (const pod of CARELESS) t.ok(holdsSecret(pod), shown(pod));
  for (const pod of CAREFUL) t.notOk(holdsSecret(pod), shown(pod));
});

t.test("one pod's search stands only for the very same text", async (t) => {
  const job = jobWith();
  const reasons = ['postgres://my-own-db', 'postgres://app:pw@db', 'postgres://app:pw@db', 'postgres://my-own-db'].map(
    (url) => admit(variable('URL', url), { job }).reason,
  );
  t.strictSame(reasons, ['injected', 'secret-in-spec', 'secret-in-spec', 'injected']);
});

t.test('a credential that comes with a reason to skip the pod still takes its sidecar out', async (t) => {
  for (const annotations of [{ 'tracepusher/ignore': 'true' }, { notes: 'x'.repeat(255 * 1024) }]) {
    const { pod } = admit(plainPod());
    Object.assign(pod.metadata.annotations, annotations, { password: 'hunter2' });
    const again = admit(pod);
    t.equal(again.reason, 'secret-in-spec');
    t.strictSame(again.pod.spec.initContainers, []);
  }
});

t.test('a megabyte of near misses takes time in proportion', async (t) => {
  for (const unit of [
    'token',
    'token-',
    'token ',
    'token=$X_ ',
    '://a',
    '://a:',
    '://a@',
    'a:a',
    '@tcp(',
    'Basic aaaa ',
    'mysql ',
    '-u ',
    'eyJ ',
    ' ',
    'pass.'.repeat(9),
  ]) {
    const pod = variable('TEXT', unit.repeat(2 ** 20 / unit.length));
    const began = process.cpuUsage();
    holdsSecret(pod);
    const ms = process.cpuUsage(began).user / 1000;
    t.ok(ms < 1000, `${JSON.stringify(unit)} took ${ms} ms`);
  }
});
