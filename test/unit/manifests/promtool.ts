import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { parse } from 'yaml';
import { readProjectFile } from '../../support/project.ts';
import { run } from '../../support/run.ts';

export const skip = !process.env.CI && spawnSync('promtool', ['--version']).error && 'promtool is not on the PATH';

/** The rules of a shipped file, and a function that has promtool `check` or `test` them. */
export function ruleFile(name) {
  const { spec } = parse(readProjectFile(`manifests/chart/prometheus/${name}`));
  async function assertPromtool(t, command, tests = []) {
    const cwd = t.testdir({ rules: JSON.stringify(spec), tests: JSON.stringify({ rule_files: ['rules'], tests }) });
    const file = join(cwd, command === 'test' ? 'tests' : 'rules');
    const fault = await run('promtool', [command, 'rules', file]).then(() => '', String);
    t.equal(fault, '');
  }
  return { spec, assertPromtool };
}
