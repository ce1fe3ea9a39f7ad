import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { features } from '../functions/actions/index.ts';
import { pathText } from '../shared/policy/faults.ts';
import { checkPolicy, InvalidPolicy, readPolicyYaml, type PolicyFault } from '../shared/policy/parse.ts';
import type { Policy } from '../shared/policy/schema.ts';
import { rulesOf } from '../shared/policy/select.ts';
import { spanNotes } from '../shared/policy/span-notes.ts';
import { patternUpgradeSteps, upgradeSteps } from '../shared/policy/upgrade-steps.ts';
import { LARGEST_POLICY_BYTES } from '../shared/policy/yaml-source.ts';
import { count, messageOf } from '../shared/words.ts';
import { print, printError, printJson, UsageError } from './output.ts';

interface Note {
  line: number;
  path: string;
  problem: string;
  fix: string;
}

/** Reads one byte past the limit, which is enough to refuse a file of any size. */
async function read(file: string): Promise<string> {
  try {
    return (await buffer(createReadStream(file, { end: LARGEST_POLICY_BYTES }))).toString();
  } catch (error) {
    throw new UsageError(`The policy ${file} cannot be read (${messageOf(error)}).`);
  }
}

function check(
  text: string,
  { upgrading = false } = {},
): { policy?: Policy; faults: PolicyFault[]; notes: Note[] } {
  try {
    const source = readPolicyYaml(text);
    const policy = checkPolicy(source, features);
    const ofFeatures = features.flatMap((feature) => feature.policyNotes?.(policy, Date.now()) ?? []);
    // A pattern with a new meaning can select what it used to spare, so it is named even if nobody asks.
    const steps = upgrading ? upgradeSteps(policy, source.data) : patternUpgradeSteps(policy);
    const notes = [...steps, ...spanNotes(source.data), ...ofFeatures]
      .map(({ path, problem, fix }) => ({
        line: source.locate(path).line,
        path: pathText(path),
        problem,
        fix,
      }))
      .sort((a, b) => a.line - b.line);
    return { policy, faults: [], notes };
  } catch (error) {
    if (!(error instanceof InvalidPolicy)) throw error;
    return { faults: error.faults, notes: [] };
  }
}

/** Undefined if it has faults. */
export function policyIn(text: string): Policy | undefined {
  return check(text).policy;
}

/** As compilers write them, so that editors can jump to the line. */
export function report(file: string, faults: PolicyFault[]): string {
  return faults
    .map(({ line, path, message }) => `${file}:${line}: ${path && `${path}: `}${message}`)
    .join('\n');
}

/** Returns its text. */
export async function requireValidPolicy(file: string): Promise<string> {
  const text = await read(file);
  const { faults } = check(text);
  if (faults.length > 0)
    throw new UsageError(`The policy has ${count(faults.length, 'fault')}.\n${report(file, faults)}`);
  return text;
}

export async function validate(
  file: string,
  { json, upgrading }: { json?: boolean; upgrading?: boolean },
): Promise<number> {
  const { policy, faults, notes } = check(await read(file), { upgrading });
  if (json) printJson({ valid: policy !== undefined, faults, notes });
  else if (policy) printValid(file, policy, notes);
  else printError(report(file, faults));
  return policy ? 0 : 2;
}

function printValid(file: string, policy: Policy, notes: Note[]): void {
  for (const { line, path, problem, fix } of notes) {
    print(`${file}:${line}: note: ${path}: ${problem}`, 'yellow');
    print(`  ${fix}`);
  }
  const groups = count(Object.keys(policy.groups).length, 'group');
  print(`${file} is valid: ${groups}, ${count(rulesOf(policy).length, 'rule')}, mode ${policy.mode}.`);
}
