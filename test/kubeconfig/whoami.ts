// Prints who the server says a kubeconfig's user is, one line of JSON for each request.
// `--rounds 3,1` makes three requests at once, and then one more.
import { execFileSync } from 'node:child_process';
import { inspect, parseArgs } from 'node:util';
import { connect } from '../../cli/kubeconfig.ts';
import { UsageError } from '../../cli/output.ts';
import { CallError } from '../../shared/clients/errors.ts';

export async function whoami() {
  const { values } = parseArgs({
    args: process.argv.slice(2),
    options: {
      kubeconfig: { type: 'string' },
      context: { type: 'string' },
      rounds: { type: 'string', default: '1' },
      'after-round': { type: 'string' },
    },
  });

  try {
    const kube = await connect(values);
    const review = () => kube.create('/apis/authentication.k8s.io/v1/selfsubjectreviews', {});
    for (const size of values.rounds.split(',')) {
      const answers = await Promise.all(Array.from({ length: Number(size) }, review));
      for (const answer of answers) process.stdout.write(`${JSON.stringify(answer)}\n`);
      if (values['after-round']) execFileSync('sh', ['-c', values['after-round']]);
    }
  } catch (error) {
    const expected = error instanceof UsageError || error instanceof CallError;
    process.stderr.write(`${expected ? error.message : inspect(error)}\n`);
    if (expected) process.exitCode = error instanceof UsageError ? 2 : 1;
    else process.exitCode = 3;
  }
}

if (import.meta.main) await whoami();
